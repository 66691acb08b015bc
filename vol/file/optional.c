/* The native connector's own file operations, as far as they mean anything for a store. */
#include "vol/file/file.h"

#include "vol/core/host.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

typedef H5VL_native_file_optional_args_t optional_arguments;

/* Figures about HDF5's own caches, which the anchor gives as those of an idle file. */
static bool is_about_caches(int operation)
{
    switch (operation) {
    case H5VL_NATIVE_FILE_CLEAR_ELINK_CACHE:
    case H5VL_NATIVE_FILE_GET_MDC_HR:
    case H5VL_NATIVE_FILE_RESET_MDC_HIT_RATE:
    case H5VL_NATIVE_FILE_GET_MDC_SIZE:
    case H5VL_NATIVE_FILE_GET_MDC_IMAGE_INFO:
    case H5VL_NATIVE_FILE_GET_MDC_LOGGING_STATUS:
    case H5VL_NATIVE_FILE_GET_METADATA_READ_RETRY_INFO:
        return true;
    default:
        return false;
    }
}

/* What a store lacks for the operation, or NULL. */
static const char *lacking(int operation)
{
    switch (operation) {
    case H5VL_NATIVE_FILE_INCR_FILESIZE:
        return "address space that can be extended";
    case H5VL_NATIVE_FILE_START_MDC_LOGGING:
    case H5VL_NATIVE_FILE_STOP_MDC_LOGGING:
        return "metadata cache log";
    case H5VL_NATIVE_FILE_GET_PAGE_BUFFERING_STATS:
    case H5VL_NATIVE_FILE_RESET_PAGE_BUFFERING_STATS:
        return "page buffer";
    case H5VL_NATIVE_FILE_FORMAT_CONVERT:
        return "HDF5 format version";
    default:
        return NULL;
    }
}

bool file_supports(int operation)
{
    return !lacking(operation);
}

static bool driver_has_descriptor(hid_t driver)
{
    return driver == H5FD_SEC2 || host_is_direct_driver(driver);
}

static int get_descriptor(const vol_file *file, void **handle, error_report *error)
{
    const int *descriptor = model_file_descriptor(file->model);
    if (!descriptor || !driver_has_descriptor(H5Pget_driver(file->access_list)))
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s is a Zarr store, which has no file driver handle unless it is one "
                         "local file, opened with the default or the direct driver",
                         file->name);
    *handle = (void *)descriptor;
    return 0;
}

static int get_end(const vol_file *file, haddr_t *end, error_report *error)
{
    if (!model_file_descriptor(file->model))
        return error_set(
            error, ERROR_UNSUPPORTED,
            "%s is a Zarr store, which has no address space unless it is one local file",
            file->name);
    return model_file_size(file->model, end, error);
}

/* A store can always be read while it is written, so SWMR mode only has to let readers in. */
static int start_swmr_write(const vol_handle *handle, error_report *error)
{
    vol_file *file = handle->file;
    if (file->swmr_flags & H5F_ACC_SWMR_WRITE)
        return error_set(error, ERROR_INVALID, "%s is already in SWMR writing mode", file->name);
    /* Detectors go on to write chunks that they have compressed, and the flush fixes the codecs. */
    if (handle_check_writable(handle, error) < 0 ||
        model_file_expect_filtered(file->model, &file->options, error) < 0 ||
        model_file_flush(file->model, error) < 0)
        return -1;
    model_file_relax_lock(file->model);
    file->swmr_flags |= H5F_ACC_SWMR_WRITE;
    return 0;
}

/* These settings change no result. The access list keeps them, so that they read back. */
static int tune(const vol_file *file, int operation, const optional_arguments *arguments,
                error_report *error)
{
    hid_t list = file->access_list;
    herr_t status;
    if (operation == H5VL_NATIVE_FILE_GET_MDC_CONF)
        status = H5Pget_mdc_config(list, arguments->get_mdc_config.config);
    else if (operation == H5VL_NATIVE_FILE_SET_MDC_CONFIG)
        status = H5Pset_mdc_config(list, (H5AC_cache_config_t *)arguments->set_mdc_config.config);
    else
        status = H5Pset_libver_bounds(list, arguments->set_libver_bounds.low,
                                      arguments->set_libver_bounds.high);
    if (status < 0)
        return error_from_hdf5(error, "cannot get or change a setting of %s", file->name);
    return 0;
}

#ifdef VOL_ZARR_MPI
static int get_or_set_atomicity(const vol_file *file, int operation,
                                const optional_arguments *arguments, error_report *error)
{
    if (H5Pget_driver(file->access_list) != H5FD_MPIO)
        return error_set(error, ERROR_INVALID, "the file was not opened with the MPI driver");
    if (operation == H5VL_NATIVE_FILE_SET_MPI_ATOMICITY)
        return model_file_set_atomic(file->model, arguments->set_mpi_atomicity.flag, error);
    *arguments->get_mpi_atomicity.flag = model_file_is_atomic(file->model);
    return 0;
}
#endif

static int optional_of_store(const vol_handle *handle, int operation, optional_arguments *arguments,
                             error_report *error)
{
    switch (operation) {
    case H5VL_NATIVE_FILE_POST_OPEN:
        return 0;
    case H5VL_NATIVE_FILE_GET_SIZE:
        return model_file_size(handle->file->model, arguments->get_size.size, error);
    case H5VL_NATIVE_FILE_GET_EOA:
        return get_end(handle->file, arguments->get_eoa.eoa, error);
    case H5VL_NATIVE_FILE_GET_FILE_IMAGE:
        return file_get_image(handle, &arguments->get_file_image, error);
    case H5VL_NATIVE_FILE_GET_VFD_HANDLE:
        return get_descriptor(handle->file, arguments->get_vfd_handle.file_handle, error);
    case H5VL_NATIVE_FILE_GET_FREE_SPACE:
        *arguments->get_freespace.size = 0;
        return 0;
    case H5VL_NATIVE_FILE_GET_FREE_SECTIONS:
        *arguments->get_free_sections.sect_count = 0;
        return 0;
    case H5VL_NATIVE_FILE_GET_INFO:
        *arguments->get_info.finfo = (H5F_info2_t){0};
        return 0;
    case H5VL_NATIVE_FILE_START_SWMR_WRITE:
        return start_swmr_write(handle, error);
    case H5VL_NATIVE_FILE_GET_MIN_DSET_OHDR_FLAG:
        *arguments->get_min_dset_ohdr_flag.minimize = handle->file->expects_no_attributes;
        return 0;
    case H5VL_NATIVE_FILE_SET_MIN_DSET_OHDR_FLAG:
        handle->file->expects_no_attributes = arguments->set_min_dset_ohdr_flag.minimize;
        return 0;
    case H5VL_NATIVE_FILE_GET_MDC_CONF:
    case H5VL_NATIVE_FILE_SET_MDC_CONFIG:
    case H5VL_NATIVE_FILE_SET_LIBVER_BOUNDS:
        return tune(handle->file, operation, arguments, error);
#ifdef VOL_ZARR_MPI
    case H5VL_NATIVE_FILE_GET_MPI_ATOMICITY:
    case H5VL_NATIVE_FILE_SET_MPI_ATOMICITY:
        return get_or_set_atomicity(handle->file, operation, arguments, error);
#endif
    default:
        return error_set(error, ERROR_UNSUPPORTED, "%s is a Zarr store, which has no %s",
                         handle->file->name,
                         lacking(operation) ? lacking(operation) : "such operation");
    }
}

static bool was_first_opened_natively(void *file)
{
    H5VL_file_get_args_t query = {.op_type = H5VL_FILE_GET_FAPL};
    if (native_vol->file_cls.get(file, &query, H5P_DEFAULT, NULL) < 0)
        return false;
    hid_t connector;
    H5VL_class_value_t value = H5_VOL_INVALID;
    if (H5Pget_vol_id(query.args.get_fapl.fapl_id, &connector) >= 0) {
        H5VLget_value(connector, &value);
        H5VLclose(connector);
    }
    H5Pclose(query.args.get_fapl.fapl_id);
    return value == H5_VOL_NATIVE;
}

/* In its post-open step HDF5 wraps the file for its own use. It later hands the result to the
 * connector of the file's first open, and the native connector cannot take one of our handles. */
static herr_t finish_native_open(void *file, H5VL_optional_args_t *operation)
{
    vol_state.left_unwrapped = was_first_opened_natively(file) ? file : NULL;
    herr_t status = native_vol->file_cls.optional(file, operation, H5P_DEFAULT, NULL);
    vol_state.left_unwrapped = NULL;
    return status;
}

herr_t file_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                     void **request)
{
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE && operation->op_type == H5VL_NATIVE_FILE_POST_OPEN)
        return finish_native_open(handle->native, operation);
    if (handle->tag == HANDLE_NATIVE)
        return native_vol->file_cls.optional(handle->native, operation, transfer_list, request);
    if (is_about_caches(operation->op_type))
        return native_vol->file_cls.optional(anchor_file(handle->file->anchor), operation,
                                             transfer_list, request);
    error_report error;
    if (optional_of_store(handle, operation->op_type, operation->args, &error) < 0)
        return report_push(&error, H5E_FILE);
    return 0;
}
