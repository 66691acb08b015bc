/* Whether a name is a store or an ordinary file. HDF5 tries no other connector after ours. */
#include "vol/file/file.h"

#include "storage/kv/location.h"
#include "vol/file/access.h"
#include "vol/core/open_file.h"
#include "vol/core/host.h"
#include "vol/core/native.h"
#include "vol/mpi/parallel.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"
#include "vol/core/report.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct file_request {
    const char *name;
    hid_t access_list;
    hid_t driver;
    model_options options;
    bool is_store;
} file_request;

static bool is_mpi_driver(hid_t driver)
{
#ifdef H5_HAVE_PARALLEL
    return driver == H5FD_MPIO;
#else
    (void)driver;
    return false;
#endif
}

static bool is_s3_driver(hid_t driver)
{
#ifdef H5_HAVE_ROS3_VFD
    return driver == H5FD_ROS3;
#else
    (void)driver;
    return false;
#endif
}

/* Any other driver asks for something that only a native file is: an image in memory, a family. */
static bool allows_store(const file_request *request)
{
#ifdef H5_HAVE_DIRECT
    if (request->driver == H5FD_DIRECT)
        return true;
#endif
    return request->driver == H5FD_SEC2 || request->driver == H5FD_STDIO ||
           is_mpi_driver(request->driver) || location_is_url(request->name);
}

static int read_options(file_request *request, error_report *error)
{
    void *text = NULL;
    if (H5Pget_vol_info(request->access_list, &text) < 0)
        return error_from_hdf5(error, "cannot read the connector's options");
    int status = options_parse(text, &request->options, error);
    free(text);
    if (status < 0)
        report_print(error);
    return status;
}

static int examine(const char *name, hid_t access_list, file_request *request, error_report *error)
{
    *request = (file_request){.name = name, .access_list = access_list};
    if (native_load(error) < 0 || read_options(request, error) < 0)
        return -1;
    open_file_end_abandoned();
    request->driver = H5Pget_driver(access_list);
    if (request->driver < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    return allows_store(request) ? model_claims(name, &request->is_store, error) : 0;
}

/* h5py decides by the errno whether to create a file that it could not open. */
static herr_t push_failure(error_report *error)
{
    if (!error->system_code && error->kind == ERROR_NOT_FOUND)
        error->system_code = ENOENT;
    if (!error->system_code && error->kind == ERROR_EXISTS)
        error->system_code = EEXIST;
    return report_push(error, H5E_FILE);
}

static int find_kind(const char *name, location_kind *kind, bool *is_pointer, error_report *error)
{
    location_info info;
    if (location_inspect(name, &info, error) < 0)
        return -1;
    *kind = info.kind;
    *is_pointer = info.through_pointer;
    free(info.target);
    return 0;
}

/* The length of OUT in NCO's temporary name OUT.pid<N>.<program>.tmp; else the whole length. */
static size_t final_name_length(const char *name)
{
    for (const char *mark = strstr(name, ".pid"); mark; mark = strstr(mark + 1, ".pid")) {
        const char *number = mark + strlen(".pid");
        const char *program = number + strspn(number, "0123456789");
        if (program > number && *program == '.' &&
            strcmp(program + 1 + strcspn(program + 1, "./"), ".tmp") == 0)
            return (size_t)(mark - name);
    }
    return strlen(name);
}

/* NCO ends with `mv`, which would hide the output inside the old store and report success. Its
 * own message for our refusal is "Permission denied", so ours is printed. */
static int guard_nco_output(const char *name, error_report *error)
{
    size_t length = final_name_length(name);
    if (name[length] == '\0' || length == 0)
        return 0;
    char *output = strndup(name, length);
    if (!output)
        return error_no_memory(error);
    location_kind kind;
    bool is_pointer;
    int status = find_kind(output, &kind, &is_pointer, error);
    if (status == 0 && (kind == LOCATION_DIRECTORY || is_pointer)) {
        status = error_set(error, ERROR_INVALID,
                           "a temporary file cannot be moved over the store %s: run NCO with "
                           "--no_tmp_fl, or remove the store first",
                           output);
        report_print(error);
    }
    free(output);
    return status;
}

static bool has_zarr_suffix(const char *name)
{
    size_t length = final_name_length(name), suffix = strlen(".zarr");
    while (length > 0 && name[length - 1] == '/')
        length--;
    return length >= suffix && memcmp(name + length - suffix, ".zarr", suffix) == 0;
}

/* Only the native connector knows whether an ordinary file is open here or locked elsewhere. */
static int truncate_ordinary_file(const file_request *request, unsigned flags, error_report *error)
{
    location_kind kind;
    bool is_pointer;
    if (request->is_store || is_mpi_driver(request->driver))
        return 0;
    if (find_kind(request->name, &kind, &is_pointer, error) < 0)
        return -1;
    if (kind != LOCATION_FILE)
        return 0;
    void *file = native_vol->file_cls.create(request->name, flags, H5P_FILE_CREATE_DEFAULT,
                                             request->access_list, H5P_DEFAULT, NULL);
    if (!file || native_close(file, H5I_FILE, H5P_DEFAULT, NULL) < 0)
        return error_from_hdf5(error, "cannot replace %s", request->name);
    return 0;
}

static int create_store(const file_request *request, unsigned flags, hid_t creation_list,
                        vol_handle **handle, error_report *error)
{
    model_properties properties;
    if (filters_register(error) < 0 ||
        properties_from_hdf5(PROPERTIES_OF_FILE, creation_list, &properties, error) < 0)
        return -1;
    bool truncate = flags & H5F_ACC_TRUNC;
    model_file *model = NULL;
    int status = access_check_for_creation(request->access_list, &properties, error);
    if (status == 0 && truncate)
        status = truncate_ordinary_file(request, flags, error);
    model_options options = request->options;
    if (status == 0)
        status = parallel_join(request->access_list, &options, error);
    if (status == 0)
        status = model_file_create(request->name, truncate, &options, &properties, &model, error);
    properties_clear(&properties);
    if (status < 0)
        return -1;
    return open_file_start(model, request->name, flags, request->access_list, handle, error);
}

static bool creates_store(const file_request *request)
{
    return request->is_store || (allows_store(request) && (!request->options.create_by_suffix ||
                                                           has_zarr_suffix(request->name)));
}

void *file_create(const char *name, unsigned flags, hid_t creation_list, hid_t access_list,
                  hid_t transfer_list, void **async)
{
    error_report error;
    file_request request;
    vol_handle *handle = NULL;
    if (host_check() < 0)
        return NULL;
    int status = examine(name, access_list, &request, &error);
    if (status == 0)
        status = guard_nco_output(name, &error);
    if (status == 0 && !creates_store(&request))
        return handle_for_native(native_vol->file_cls.create(name, flags, creation_list,
                                                             access_list, transfer_list, async),
                                 H5I_FILE);
    if (status < 0 || create_store(&request, flags, creation_list, &handle, &error) < 0)
        push_failure(&error);
    return handle;
}

static int open_store(const file_request *request, unsigned flags, vol_handle **handle,
                      error_report *error)
{
    model_file *model;
    model_options options = request->options;
    if (filters_register(error) < 0 || parallel_join(request->access_list, &options, error) < 0 ||
        model_file_open(request->name, flags & H5F_ACC_RDWR, &options, &model, error) < 0)
        return -1;
    return open_file_start(model, request->name, flags, request->access_list, handle, error);
}

void *file_open(const char *name, unsigned flags, hid_t access_list, hid_t transfer_list,
                void **async)
{
    error_report error;
    file_request request;
    vol_handle *handle = NULL;
    if (host_check() < 0)
        return NULL;
    if (examine(name, access_list, &request, &error) < 0) {
        push_failure(&error);
        return NULL;
    }
    if (request.is_store) {
        if (open_store(&request, flags, &handle, &error) == 0)
            return handle;
        /* The ros3 driver has credentials of its own, so it may succeed where we may not look. */
        push_failure(&error);
        if (!is_s3_driver(request.driver) ||
            (error.kind != ERROR_NOT_FOUND && error.kind != ERROR_IO))
            return NULL;
    }
    void *native = native_vol->file_cls.open(name, flags, access_list, transfer_list, async);
    if (native && request.is_store)
        H5Eclear2(H5E_DEFAULT);
    return handle_for_native(native, H5I_FILE);
}

herr_t file_is_accessible(H5VL_file_specific_args_t *arguments, hid_t transfer_list, void **async)
{
    error_report error;
    file_request request;
    const char *name = arguments->args.is_accessible.filename;
    /* Nobody chose this connector. Looking would clear the program's error, and after a yes HDF5 2
     * takes our file for a native one. */
    *arguments->args.is_accessible.accessible = false;
    if (host_is_probing())
        return 0;
    if (host_check() < 0)
        return -1;
    if (examine(name, arguments->args.is_accessible.fapl_id, &request, &error) < 0)
        return push_failure(&error);
    if (!request.is_store)
        return native_vol->file_cls.specific(NULL, arguments, transfer_list, async);
    *arguments->args.is_accessible.accessible = model_is_store(name, &request.options);
    return 0;
}

herr_t file_delete(H5VL_file_specific_args_t *arguments, hid_t transfer_list, void **async)
{
    error_report error;
    file_request request;
    const char *name = arguments->args.del.filename;
    if (host_check() < 0)
        return -1;
    if (examine(name, arguments->args.del.fapl_id, &request, &error) < 0)
        return push_failure(&error);
    if (!request.is_store)
        return native_vol->file_cls.specific(NULL, arguments, transfer_list, async);
    if (parallel_join(request.access_list, &request.options, &error) < 0)
        return push_failure(&error);
    return model_file_delete(name, &request.options, &error) < 0 ? push_failure(&error) : 0;
}
