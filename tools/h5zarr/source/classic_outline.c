/* The only code that calls netCDF-C. */
#include "source/classic.h"

#ifdef VOL_ZARR_NETCDF

#include "source/driver.h"
#include "vol/core/report.h"

#include <limits.h>
#include <netcdf.h>
#include <netcdf_mem.h>
#include <stdlib.h>

#define DRAFT_NAME NAME_OF_NO_FILE ".nc"
/* netCDF-4 puts this before the name of a variable that is named like a dimension, and is not its
 * coordinate. */
#define OTHER_THAN_COORDINATE "_nc4_non_coord_"

static int check(int code, error_report *error)
{
    return code == NC_NOERR ? 0 : error_set(error, ERROR_CORRUPT, "%s", nc_strerror(code));
}

/* netCDF replaces the directories in which HDF5 looks for other sources' filters. */
static int start_netcdf(error_report *error)
{
    static bool is_started;
    unsigned count = 0;
    if (is_started)
        return 0;
    char(*directories)[PATH_MAX] = H5PLsize(&count) < 0 ? NULL : calloc(count + 1, PATH_MAX);
    if (!directories)
        return error_no_memory(error);
    for (unsigned i = 0; i < count; i++)
        H5PLget(i, directories[i], PATH_MAX);
    int status = check(nc_initialize(), error);
    while (count > 0)
        H5PLprepend(directories[--count]);
    free(directories);
    is_started = status == 0;
    return status;
}

static int copy_attributes(int classic, int draft, int variable, error_report *error)
{
    int count;
    char name[NC_MAX_NAME + 1];
    if (check(nc_inq_varnatts(classic, variable, &count), error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        if (check(nc_inq_attname(classic, variable, i, name), error) < 0)
            return -1;
        /* Some programs copy it from a netCDF-4 file, and the draft has its own. */
        if (strcmp(name, "_NCProperties") != 0 &&
            check(nc_copy_att(classic, variable, name, draft, variable), error) < 0)
            return error_wrap(error, "attribute %s", name);
    }
    return 0;
}

/* Dimensions and variables get the same IDs in the draft, since they are defined in order. */
static int copy_dimensions(int classic, int draft, error_report *error)
{
    int count, unlimited, id;
    char name[NC_MAX_NAME + 1];
    size_t length;
    if (check(nc_inq(classic, &count, NULL, NULL, &unlimited), error) < 0)
        return -1;
    for (int i = 0; i < count; i++) {
        if (check(nc_inq_dim(classic, i, name, &length), error) < 0)
            return -1;
        if (check(nc_def_dim(draft, name, i == unlimited ? NC_UNLIMITED : length, &id), error) < 0)
            return error_wrap(error, "dimension %s", name);
    }
    return 0;
}

static int copy_variable(int classic, int draft, int id, error_report *error)
{
    char name[NC_MAX_NAME + 1];
    nc_type type;
    int rank, dimensions[MAX_RANK];
    if (check(nc_inq_var(classic, id, name, &type, &rank, dimensions, NULL), error) < 0)
        return -1;
    if (check(nc_def_var(draft, name, type, rank, dimensions, &id), error) < 0 ||
        copy_attributes(classic, draft, id, error) < 0)
        return error_wrap(error, "variable %s", name);
    return 0;
}

static int define_draft(size_t count, int classic, int draft, error_report *error)
{
    int old_mode;
    if (check(nc_set_fill(draft, NC_NOFILL, &old_mode), error) < 0 ||
        copy_dimensions(classic, draft, error) < 0 ||
        copy_attributes(classic, draft, NC_GLOBAL, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (copy_variable(classic, draft, (int)i, error) < 0)
            return -1;
    return check(nc_enddef(draft), error) < 0 ? -1 : check(nc_sync(draft), error);
}

/* netCDF's own ID for the draft, borrowed. nc_close_memio would give an image without this, but
 * of a file that has lost the order of its variables. */
static hid_t find_draft(void)
{
    ssize_t count = H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_FILE);
    hid_t *files = count > 0 ? calloc((size_t)count, sizeof *files) : NULL, found = H5I_INVALID_HID;
    char name[sizeof DRAFT_NAME];
    for (count = files ? H5Fget_obj_ids(H5F_OBJ_ALL, H5F_OBJ_FILE, (size_t)count, files) : 0;
         found < 0 && count-- > 0;)
        if (H5Fget_name(files[count], name, sizeof name) == sizeof name - 1 &&
            strcmp(name, DRAFT_NAME) == 0)
            found = files[count];
    free(files);
    return found;
}

static int find_token(int classic, int id, hid_t draft, H5O_token_t *token, error_report *error)
{
    char path[sizeof OTHER_THAN_COORDINATE + NC_MAX_NAME] = OTHER_THAN_COORDINATE;
    char *name = path + strlen(path);
    H5O_info2_t info;
    if (check(nc_inq_varname(classic, id, name), error) < 0)
        return -1;
    if (H5Oget_info_by_name3(draft, H5Lexists(draft, path, H5P_DEFAULT) > 0 ? path : name, &info,
                             H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return error_from_hdf5(error, "variable %s", name);
    *token = info.token;
    return 0;
}

/* The image that HDF5 1.14 would give of an open file has a wrong checksum. */
static int take_image(hid_t draft, byte_buffer *image, error_report *error)
{
    void **memory;
    ssize_t size = H5Fflush(draft, H5F_SCOPE_LOCAL) < 0 ? -1 : H5Fget_file_image(draft, NULL, 0);
    if (size < 0 || H5Fget_vfd_handle(draft, H5P_DEFAULT, (void **)&memory) < 0)
        return error_from_hdf5(error, "cannot show it as netCDF-4");
    return buffer_append(image, *memory, (size_t)size, error);
}

static int make_outline(int classic, size_t count, byte_buffer *image, H5O_token_t *tokens,
                        error_report *error)
{
    int draft, status = -1;
    if (check(nc_create(DRAFT_NAME, NC_NETCDF4 | NC_DISKLESS, &draft), error) < 0)
        return -1;
    if (define_draft(count, classic, draft, error) < 0)
        goto done;
    hid_t id = find_draft();
    for (size_t i = 0; i < count; i++)
        if (find_token(classic, (int)i, id, &tokens[i], error) < 0)
            goto done;
    status = take_image(id, image, error);
done:
    nc_close(draft);
    return status;
}

int classic_make_outline(byte_view header, size_t count, byte_buffer *image, H5O_token_t *tokens,
                         error_report *error)
{
    /* netCDF reads ahead by up to half of what it is given, and fails at its end. */
    size_t size = 2 * header.size + 4096;
    void *padded = calloc(size, 1);
    int classic, status = -1;
    if (!padded)
        return error_no_memory(error);
    memcpy(padded, header.data, header.size);
    if (start_netcdf(error) < 0 ||
        check(nc_open_mem(NAME_OF_NO_FILE, NC_NOWRITE, size, padded, &classic), error) < 0)
        goto done;
    status = make_outline(classic, count, image, tokens, error);
    nc_close(classic);
done:
    free(padded);
    return status;
}

#else

int classic_make_outline(byte_view header, size_t count, byte_buffer *image, H5O_token_t *tokens,
                         error_report *error)
{
    (void)header, (void)count, (void)image, (void)tokens;
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is classic netCDF, and this h5zarr was built without netCDF-C: build it "
                     "with that, or make the file netCDF-4 first, with nccopy -k nc4");
}

#endif
