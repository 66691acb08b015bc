/* The only code that calls netCDF-C. */
#include "source/classic.h"

#ifdef VOL_ZARR_NETCDF

#include "source/driver.h"
#include "vol/core/report.h"

#include <limits.h>
#include <netcdf.h>
#include <netcdf_mem.h>
#include <stdio.h>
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

static int define_draft(const classic_file *file, int classic, int draft, error_report *error)
{
    int old_mode;
    if (check(nc_set_fill(draft, NC_NOFILL, &old_mode), error) < 0 ||
        copy_dimensions(classic, draft, error) < 0 ||
        copy_attributes(classic, draft, NC_GLOBAL, error) < 0)
        return -1;
    for (size_t i = 0; i < file->count; i++)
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

/* netCDF would lengthen a variable only by writing to it. */
static int finish_variable(int classic, int id, hid_t draft, classic_variable *variable,
                           error_report *error)
{
    char path[sizeof OTHER_THAN_COORDINATE + NC_MAX_NAME] = OTHER_THAN_COORDINATE;
    char *name = path + strlen(path);
    H5O_info2_t info;
    if (check(nc_inq_varname(classic, id, name), error) < 0)
        return -1;
    hid_t dataset =
        H5Dopen2(draft, H5Lexists(draft, path, H5P_DEFAULT) > 0 ? path : name, H5P_DEFAULT);
    int status = 0;
    if (dataset < 0 || H5Oget_info3(dataset, &info, H5O_INFO_BASIC) < 0 ||
        (variable->has_records && H5Dset_extent(dataset, variable->shape) < 0))
        status = error_from_hdf5(error, "variable %s", name);
    else
        variable->token = info.token;
    id_close(dataset);
    return status;
}

static int open_image(hid_t draft, hid_t access_list, hid_t *outline, error_report *error)
{
    /* HDF5 takes two files in memory for one if they have the same name. */
    static unsigned long serial;
    char name[sizeof NAME_OF_NO_FILE + 24];
    (void)snprintf(name, sizeof name, NAME_OF_NO_FILE "%lu", serial++);
    ssize_t size = H5Fflush(draft, H5F_SCOPE_LOCAL) < 0 ? -1 : H5Fget_file_image(draft, NULL, 0);
    /* The image that HDF5 1.14 would give of an open file has a wrong checksum. */
    void **memory;
    hid_t list = H5Pcopy(access_list);
    bool failed = size < 0 || H5Fget_vfd_handle(draft, H5P_DEFAULT, (void **)&memory) < 0 ||
                  H5Pset_fapl_core(list, (size_t)size, false) < 0 ||
                  H5Pset_file_image(list, *memory, (size_t)size) < 0 ||
                  (*outline = H5Fopen(name, H5F_ACC_RDONLY, list)) < 0;
    int status = failed ? error_from_hdf5(error, "cannot show it as netCDF-4") : 0;
    id_close(list);
    return status;
}

static int make_outline(classic_file *file, int classic, hid_t access_list, hid_t *outline,
                        error_report *error)
{
    int draft, status = -1;
    if (check(nc_create(DRAFT_NAME, NC_NETCDF4 | NC_DISKLESS, &draft), error) < 0)
        return -1;
    if (define_draft(file, classic, draft, error) < 0)
        goto done;
    hid_t id = find_draft();
    for (size_t i = 0; i < file->count; i++)
        if (finish_variable(classic, (int)i, id, &file->variables[i], error) < 0)
            goto done;
    status = open_image(id, access_list, outline, error);
done:
    nc_close(draft);
    return status;
}

int classic_outline(classic_file *file, hid_t access_list, hid_t *outline, error_report *error)
{
    /* netCDF reads ahead by up to half of what it is given, and fails at its end. */
    size_t size = 2 * file->header_size + 4096;
    void *header = calloc(size, 1);
    int classic, status = -1;
    if (!header)
        return error_no_memory(error);
    if (start_netcdf(error) < 0 ||
        bytes_read(file->bytes, 0, header, file->header_size, false, error) < 0 ||
        check(nc_open_mem(NAME_OF_NO_FILE, NC_NOWRITE, size, header, &classic), error) < 0)
        goto done;
    status = make_outline(file, classic, access_list, outline, error);
    nc_close(classic);
done:
    free(header);
    return status;
}

#else

int classic_outline(classic_file *file, hid_t access_list, hid_t *outline, error_report *error)
{
    (void)file, (void)access_list, (void)outline;
    return error_set(error, ERROR_UNSUPPORTED,
                     "it is classic netCDF, and this h5zarr was built without netCDF-C: build it "
                     "with that, or make the file netCDF-4 first, with nccopy -k nc4");
}

#endif
