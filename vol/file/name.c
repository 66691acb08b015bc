/* The callbacks that take a name, and so choose between a store and an ordinary file. HDF5 tries no
 * other connector after ours. */
#include "vol/file/file.h"

#include "storage/kv/resolver/programs.h"
#include "storage/kv/resolver/resolver.h"
#include "vol/core/host.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/file/open.h"
#include "vol/mpi/parallel.h"
#include "vol/translate/properties/properties.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct named_file {
    open_request request;
    hid_t driver;
    bool may_be_store; /* as far as the driver goes */
    bool is_store;     /* or a pointer file, wherever that leads */
    bool is_pointer;
    bool is_ordinary; /* it may be a store, but an ordinary file is there now */
    bool is_empty;    /* that file has no bytes */
} named_file;

/* Any other driver asks for something that only a native file is: an image in memory, a family. */
static bool driver_allows_store(hid_t driver)
{
    return driver == H5FD_SEC2 || driver == H5FD_STDIO || host_is_direct_driver(driver) ||
           parallel_is_driver(driver);
}

/* Most programs hide HDF5's messages, so a bad option is also printed. */
static int read_options(open_request *request, error_report *error)
{
    void *text = NULL;
    if (H5Pget_vol_info(request->access_list, &text) < 0)
        return error_from_hdf5(error, "cannot read the connector's options");
    int status = options_parse(text, &request->options, error);
    free(text);
    if (status < 0)
        host_print("%s", error->message);
    return status;
}

/* HDF5's MPI driver has no lock. */
static int read_locking(named_file *file, error_report *error)
{
    model_options *options = &file->request.options;
    hbool_t locks, is_optional;
    if (H5Pget_file_locking(file->request.access_list, &locks, &is_optional) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    kv_locking asked = is_optional ? KV_LOCK_IF_SUPPORTED : KV_LOCK_ALWAYS;
    if (!parallel_is_driver(file->driver))
        options->locking = options_locking(locks ? asked : KV_LOCK_NEVER);
    options->is_swmr = file->request.flags & (H5F_ACC_SWMR_READ | H5F_ACC_SWMR_WRITE);
    return 0;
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

static int classify(named_file *file, error_report *error)
{
    const char *name = file->request.name;
    resolved_name resolved;
    if (native_load(error) < 0 || read_options(&file->request, error) < 0)
        return -1;
    file_end_abandoned();
    file->driver = H5Pget_driver(file->request.access_list);
    if (file->driver < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    file->may_be_store = driver_allows_store(file->driver) || resolver_is_url(name);
    if (!file->may_be_store)
        return 0;
    if (read_locking(file, error) < 0 || resolver_inspect(name, &resolved, error) < 0)
        return -1;
    file->is_store = resolved.kind == RESOLVED_STORE || resolved.is_pointer;
    file->is_pointer = resolved.is_pointer;
    file->is_ordinary = resolved.kind == RESOLVED_FILE && !resolved.is_pointer;
    file->is_empty = file->is_ordinary && resolved.is_empty;
    free(resolved.target);
    return 0;
}

/* How a callback begins. A failure has been reported. */
static int examine(const char *name, unsigned flags, hid_t access_list, named_file *file)
{
    error_report error;
    *file = (named_file){.request = {.name = name, .flags = flags, .access_list = access_list}};
    if (classify(file, &error) < 0)
        return push_failure(&error);
    bool writes = flags & (H5F_ACC_RDWR | H5F_ACC_TRUNC | H5F_ACC_EXCL);
    if (!file->is_pointer || !writes || resolver_check_writable(name, &error) == 0)
        return 0;
    /* netCDF's programs show a refusal as "Permission denied", so it is also printed. */
    host_print("%s", error.message);
    return push_failure(&error);
}

/* Refuses a page buffer that native HDF5 would refuse for a new file with these properties. */
static int check_page_buffer(hid_t list, const model_properties *properties, error_report *error)
{
    size_t size;
    if (H5Pget_page_buffer_size(list, &size, NULL, NULL) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    uint64_t page = settings_page_size(properties);
    if (size && !page)
        return error_set(error, ERROR_INVALID, "a page buffer needs the paged file space strategy");
    if (size && size < page)
        return error_set(error, ERROR_INVALID, "the page buffer is smaller than one page");
    return 0;
}

/* Only the native connector knows whether it has an ordinary file open. Its exclusive create tells,
 * by these words, and unlike a truncation changes nothing. */
static int refuse_if_open_natively(const named_file *file, error_report *error)
{
    const open_request *request = &file->request;
    if (!(request->flags & H5F_ACC_TRUNC) || !file->is_ordinary || parallel_is_driver(file->driver))
        return 0;
    void *native = native_vol->file_cls.create(request->name, H5F_ACC_EXCL | H5F_ACC_RDWR,
                                               H5P_FILE_CREATE_DEFAULT, request->access_list,
                                               H5P_DEFAULT, NULL);
    if (native) /* the file had gone meanwhile */
        native_close(native, H5I_FILE, H5P_DEFAULT, NULL);
    report_take(error, "native");
    if (strcmp(error->message, "native: file exists") != 0)
        return 0;
    return error_set(error, ERROR_INVALID, "cannot create %s: it is already open", request->name);
}

static int create_store(named_file *file, hid_t creation_list, vol_handle **handle,
                        error_report *error)
{
    model_properties properties;
    hsize_t user_block;
    int status = -1;
    if (H5Pget_userblock(creation_list, &user_block) < 0)
        return error_from_hdf5(error, "cannot read the file creation list");
    file->request.options.user_block = user_block;
    if (properties_from_hdf5(PROPERTIES_OF_FILE, creation_list, &properties, error) < 0)
        return -1;
    if (check_page_buffer(file->request.access_list, &properties, error) < 0 ||
        refuse_if_open_natively(file, error) < 0)
        goto done;
    status = file_create_store(&file->request, &properties, handle, error);
done:
    properties_clear(&properties);
    return status;
}

static bool creates_store(const named_file *file)
{
    if (file->is_store || !file->may_be_store)
        return file->is_store;
    return !file->request.options.create_by_suffix || resolver_has_store_suffix(file->request.name);
}

void *file_create(const char *name, unsigned flags, hid_t creation_list, hid_t access_list,
                  hid_t transfer_list, void **request)
{
    error_report error;
    named_file file;
    vol_handle *handle = NULL;
    if (examine(name, flags, access_list, &file) < 0)
        return NULL;
    if (resolver_guard_creation(name, &error) < 0) {
        host_print("%s", error.message);
        push_failure(&error);
        return NULL;
    }
    if (!creates_store(&file))
        return handle_for_native(native_vol->file_cls.create(name, flags, creation_list,
                                                             access_list, transfer_list, request),
                                 H5I_FILE);
    if (create_store(&file, creation_list, &handle, &error) == 0)
        return handle;
    if (error.system_code == EISDIR)
        host_print("%s", error.message);
    push_failure(&error);
    return NULL;
}

/* HDF5 makes a new file of an empty one that is opened for writing, such as mkstemp leaves. */
static int open_empty_file(named_file *file, vol_handle **handle, error_report *error)
{
    file->request.options.fills_empty_file = true;
    if (create_store(file, H5P_FILE_CREATE_DEFAULT, handle, error) == 0)
        return 0;
    /* Another process was first. */
    return error->kind == ERROR_EXISTS ? file_open_store(&file->request, handle, error) : -1;
}

/* To any other driver, a store that is one file would be a damaged native file. So that driver is
 * passed over, like the one through which GDAL opens everything, unless it was given an image. */
static int find_store_despite_driver(named_file *file, error_report *error)
{
    const open_request *request = &file->request;
    resolved_name resolved;
    size_t image_size;
    hbool_t saves_changes = true;
    if (H5Pget_file_image(request->access_list, NULL, &image_size) < 0 ||
        (file->driver == H5FD_CORE &&
         H5Pget_fapl_core(request->access_list, NULL, &saves_changes) < 0))
        return error_from_hdf5(error, "cannot read the file access list");
    /* The name may mean something to the driver alone. */
    if (image_size > 0 || resolver_inspect(request->name, &resolved, ERROR_IGNORED) < 0)
        return 0;
    free(resolved.target);
    file->is_store = resolved.kind == RESOLVED_STORE && resolved.is_file;
    if (file->is_store && !saves_changes && (request->flags & H5F_ACC_RDWR))
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s is a Zarr store, which cannot be changed in memory alone",
                         request->name);
    return file->is_store ? read_locking(file, error) : 0;
}

void *file_open(const char *name, unsigned flags, hid_t access_list, hid_t transfer_list,
                void **request)
{
    error_report error;
    named_file file;
    vol_handle *handle = NULL;
    if (examine(name, flags, access_list, &file) < 0)
        return NULL;
    if (!file.may_be_store && find_store_despite_driver(&file, &error) < 0) {
        push_failure(&error);
        return NULL;
    }
    if (file.is_empty && (flags & H5F_ACC_RDWR) && creates_store(&file)) {
        if (open_empty_file(&file, &handle, &error) < 0)
            push_failure(&error);
        return handle;
    }
    if (file.is_store) {
        if (file_open_store(&file.request, &handle, &error) == 0)
            return handle;
        push_failure(&error);
        /* The ros3 driver has credentials of its own, so it may succeed where we may not look. */
        if (!host_is_s3_driver(file.driver) ||
            (error.kind != ERROR_NOT_FOUND && error.kind != ERROR_IO))
            return NULL;
    }
    void *native = native_vol->file_cls.open(name, flags, access_list, transfer_list, request);
    if (native && file.is_store)
        H5Eclear2(H5E_DEFAULT);
    return handle_for_native(native, H5I_FILE);
}

herr_t file_is_accessible(H5VL_file_specific_args_t *arguments, hid_t transfer_list, void **request)
{
    error_report error;
    const char *name = arguments->args.is_accessible.filename;
    named_file file = {.request = {.name = name,
                                   .flags = H5F_ACC_RDONLY,
                                   .access_list = arguments->args.is_accessible.fapl_id}};
    *arguments->args.is_accessible.accessible = false;
    /* A program that did not choose this connector gets a no. Looking would clear its error stack,
     * and after a yes HDF5 2 takes our file for a native one. */
    if (host_is_probing())
        return 0;
    /* netCDF asks about every name, and after a no looks for itself, so it needs no cause. */
    if (classify(&file, &error) < 0)
        return programs_called_by_netcdf() ? 0 : push_failure(&error);
    if (!file.is_store)
        return native_vol->file_cls.specific(NULL, arguments, transfer_list, request);
    *arguments->args.is_accessible.accessible = model_is_store(name, &file.request.options);
    return 0;
}

herr_t file_delete(H5VL_file_specific_args_t *arguments, hid_t transfer_list, void **request)
{
    error_report error;
    named_file file;
    const char *name = arguments->args.del.filename;
    if (examine(name, H5F_ACC_RDWR, arguments->args.del.fapl_id, &file) < 0)
        return -1;
    if (!file.is_store)
        return native_vol->file_cls.specific(NULL, arguments, transfer_list, request);
    if (parallel_join(file.request.access_list, &file.request.options, &error) < 0 ||
        model_file_delete(name, &file.request.options, &error) < 0)
        return push_failure(&error);
    return 0;
}
