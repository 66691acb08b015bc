/* These run outside HDF5's lock, and perhaps in another copy of the library than the one that is
 * registered. So they reach the connector only through HDF5. */
#include "H5VLzarr.h"

#include "storage/model/options/options.h"
#include "vol/connector.h"
#include "vol/core/operations.h"
#include "vol/core/report.h"

#include <string.h>

/* As HDF5's own functions do, prints the stack if the program has left that on. */
static herr_t fail(const error_report *error)
{
    H5E_auto2_t print = NULL;
    void *context = NULL;
    unsigned is_current = 0;
    H5Eclear2(H5E_DEFAULT);
    if (H5Eauto_is_v2(H5E_DEFAULT, &is_current) >= 0 && is_current)
        H5Eget_auto2(H5E_DEFAULT, &print, &context);
    report_push(error, H5E_ARGS);
    if (print)
        print(H5E_DEFAULT, context);
    return -1;
}

herr_t H5Pset_fapl_zarr(hid_t fapl, const char *options)
{
    error_report error;
    model_options parsed;
    if (options_parse(options, &parsed, &error) < 0)
        return fail(&error);
    if (fapl == H5P_DEFAULT || H5Pisa_class(fapl, H5P_FILE_ACCESS) <= 0) {
        error_format(&error, ERROR_INVALID, "H5Pset_fapl_zarr needs a file access property list");
        return fail(&error);
    }

    hid_t connector = H5VLregister_connector(connector_class(), H5P_DEFAULT);
    if (connector < 0)
        return -1;
    int status = H5Pset_vol(fapl, connector, options ? options : "") < 0
                     ? error_from_hdf5(&error, "cannot select the connector")
                     : 0;
    H5VLclose(connector);
    return status < 0 ? fail(&error) : 0;
}

herr_t H5zarr_read_indexed(hid_t dataset, hid_t mem_type, const hsize_t *const index[],
                           const hsize_t count[], void *buf)
{
    char connector[sizeof H5VL_NATIVE_NAME + 1];
    if (H5VLget_connector_name(dataset, connector, sizeof connector) < 0)
        return -1;
    if (strcmp(connector, H5VL_NATIVE_NAME) == 0) {
        error_report error;
        error_format(&error, ERROR_UNSUPPORTED,
                     "H5zarr_read_indexed needs a dataset in a Zarr store, and this one was opened "
                     "without the connector");
        return fail(&error);
    }
    read_indexed_arguments arguments = {mem_type, index, count, buf};
    H5VL_optional_args_t operation = {OPERATION_READ_INDEXED, &arguments};
    return H5VLdataset_optional_op(dataset, &operation, H5P_DATASET_XFER_DEFAULT, H5ES_NONE);
}

herr_t H5zarr_get_stats(H5zarr_stats_t *stats, size_t size)
{
    if (!stats) {
        error_report error;
        error_format(&error, ERROR_INVALID, "H5zarr_get_stats needs somewhere to put them");
        return fail(&error);
    }
    hid_t connector = H5VLregister_connector(connector_class(), H5P_DEFAULT);
    if (connector < 0)
        return -1;
    get_stats_arguments arguments = {stats, size};
    H5VL_optional_args_t operation = {OPERATION_GET_STATS, &arguments};
    herr_t status = H5VLoptional(stats, connector, &operation, H5P_DATASET_XFER_DEFAULT, NULL);
    H5VLclose(connector);
    return status;
}
