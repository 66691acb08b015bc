/* No HDF5 call gives the selection that H5Pset_dataset_io_hyperslab_selection has put in a list.
 * But a native dataset wears it while it is being read. So we read one that was never written,
 * whose fill value overflows the memory type, and look at it from the overflow handler. */
#include "vol/core/scratch.h"
#include "vol/core/report.h"
#include "vol/translate/selection/selection.h"
#include "vol/translate/selection/space.h"

#include <limits.h>

typedef struct listed_probe {
    hid_t dataset;
    hid_t space;
} listed_probe;

static H5T_conv_ret_t look(H5T_conv_except_t exception, hid_t source_type, hid_t destination_type,
                           void *source, void *destination, void *context)
{
    (void)exception, (void)source_type, (void)destination_type, (void)source, (void)destination;
    listed_probe *probe = context;
    if (probe->space < 0)
        probe->space = H5Dget_space(probe->dataset);
    return H5T_CONV_ABORT;
}

static herr_t read_watched(listed_probe *probe, hid_t file_space, hid_t list)
{
    signed char unused = 0;
    if (probe->space >= 0)
        H5Sclose(probe->space);
    probe->space = H5I_INVALID_HID;
    if (H5Pset_type_conv_cb(list, look, probe) < 0)
        return -1;
    return H5Dread(probe->dataset, H5T_NATIVE_SCHAR, H5S_BLOCK, file_space, list, &unused);
}

static int probe_list(const dataset_twin *twin, hid_t extent, hid_t creation, hid_t list,
                      hid_t *space, error_report *error)
{
    /* The twin's one element shows that the handler stops a read before it fills the buffer. */
    listed_probe probe = {twin->dataset, H5I_INVALID_HID};
    if (read_watched(&probe, H5S_ALL, list) >= 0 || probe.space < 0)
        return error_set(error, ERROR_UNSUPPORTED, "H5S_PLIST is not supported with this HDF5");
    H5Sclose(probe.space);

    probe.space = probe.dataset = H5I_INVALID_HID;
    if (H5Pset_layout(creation, H5D_CONTIGUOUS) >= 0)
        probe.dataset = H5Dcreate_anon(twin->file, twin->type, extent, creation, H5P_DEFAULT);
    if (probe.dataset >= 0 && read_watched(&probe, H5S_PLIST, list) >= 0)
        probe.space = H5Screate(H5S_NULL);
    int result = probe.space < 0 ? error_from_hdf5(error, "bad selection in the transfer list") : 0;
    H5Dclose(probe.dataset);
    *space = probe.space;
    return result;
}

static int probe_with_twin(hid_t extent, hid_t transfer_list, hid_t *space, error_report *error)
{
    const short fill = SHRT_MAX;
    const hsize_t one = 1;
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t list = H5Pcopy(transfer_list);
    dataset_twin twin;
    int result = -1;
    if (creation < 0 || list < 0 || H5Pset_chunk(creation, 1, &one) < 0 ||
        H5Pset_fill_value(creation, H5T_NATIVE_SHORT, &fill) < 0) {
        report_take(error, "cannot read the transfer list's selection");
    } else if (twin_open(H5T_NATIVE_SHORT, creation, &twin, error) == 0) {
        result = probe_list(&twin, extent, creation, list, space, error);
        twin_close(&twin);
    }
    H5Pclose(creation);
    H5Pclose(list);
    return result;
}

int selection_space_in_list(hid_t transfer_list, const model_space *dataset, hid_t *space,
                            error_report *error)
{
    /* Native HDF5 crashes on a list with none. The property is a pointer of HDF5's own. */
    void *listed = NULL;
    if (H5Pget(transfer_list, "dset_io_selection", &listed) < 0)
        return error_from_hdf5(error, "cannot read the transfer list's selection");
    if (!listed)
        return error_set(error, ERROR_INVALID, "the transfer list holds no selection");

    model_space fixed = *dataset;
    for (unsigned d = 0; d < fixed.rank; d++)
        fixed.maximum[d] = fixed.extent[d];
    hid_t extent = H5I_INVALID_HID;
    if (space_to_hdf5(&fixed, &extent, error) < 0)
        return -1;
    int result = 0;
    H5E_BEGIN_TRY
    result = probe_with_twin(extent, transfer_list, space, error);
    H5E_END_TRY
    H5Sclose(extent);
    return result;
}
