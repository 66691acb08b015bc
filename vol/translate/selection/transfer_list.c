/* No HDF5 call gives the selection that H5Pset_dataset_io_hyperslab_selection has put in a list.
 * But while a native dataset is being read, its dataspace has that selection. So we read a dataset
 * whose fill value overflows the memory type, and get its dataspace in the overflow handler. */
#include "vol/core/report.h"
#include "vol/core/scratch.h"
#include "vol/translate/selection/selection.h"
#include "vol/translate/selection/space.h"

#include <limits.h>

typedef struct selection_probe {
    hid_t dataset;
    hid_t space;
} selection_probe;

static H5T_conv_ret_t on_overflow(H5T_conv_except_t exception, hid_t source_type,
                                  hid_t destination_type, void *source, void *destination,
                                  void *context)
{
    (void)exception, (void)source_type, (void)destination_type, (void)source, (void)destination;
    selection_probe *probe = context;
    if (probe->space < 0)
        probe->space = H5Dget_space(probe->dataset);
    return H5T_CONV_ABORT;
}

static herr_t read_watched(selection_probe *probe, hid_t file_space, hid_t list)
{
    signed char unused = 0;
    id_close(probe->space);
    probe->space = H5I_INVALID_HID;
    if (H5Pset_type_conv_cb(list, on_overflow, probe) < 0)
        return -1;
    return H5Dread(probe->dataset, H5T_NATIVE_SCHAR, H5S_BLOCK, file_space, list, &unused);
}

static int probe_list(const scratch_dataset *scratch, hid_t extent, hid_t creation, hid_t list,
                      hid_t *space, error_report *error)
{
    /* The buffer has room for one element. So first check, on the scratch dataset, that the
     * handler does stop a read. */
    selection_probe probe = {scratch->dataset, H5I_INVALID_HID};
    if (read_watched(&probe, H5S_ALL, list) >= 0 || probe.space < 0)
        return error_set(error, ERROR_UNSUPPORTED, "H5S_PLIST is not supported with this HDF5");
    H5Sclose(probe.space);

    probe.space = probe.dataset = H5I_INVALID_HID;
    if (H5Pset_layout(creation, H5D_CONTIGUOUS) >= 0)
        probe.dataset = H5Dcreate_anon(scratch->file, scratch->type, extent, creation, H5P_DEFAULT);
    if (probe.dataset >= 0 && read_watched(&probe, H5S_PLIST, list) >= 0)
        probe.space = H5Screate(H5S_NULL);
    int status = probe.space < 0 ? error_from_hdf5(error, "bad selection in the transfer list") : 0;
    H5Dclose(probe.dataset);
    *space = probe.space;
    return status;
}

static int probe_with_scratch(hid_t extent, hid_t transfer_list, hid_t *space, error_report *error)
{
    const short fill = SHRT_MAX;
    const hsize_t one = 1;
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    hid_t list = H5Pcopy(transfer_list);
    scratch_dataset scratch = {0};
    int status = -1;
    if (creation < 0 || list < 0 || H5Pset_chunk(creation, 1, &one) < 0 ||
        H5Pset_fill_value(creation, H5T_NATIVE_SHORT, &fill) < 0) {
        report_take(error, "cannot read the transfer list's selection");
        goto done;
    }
    if (scratch_dataset_open(H5T_NATIVE_SHORT, creation, &scratch, error) < 0)
        goto done;
    status = probe_list(&scratch, extent, creation, list, space, error);
done:
    scratch_dataset_close(&scratch);
    H5Pclose(creation);
    H5Pclose(list);
    return status;
}

int selection_space_in_list(hid_t transfer_list, const model_space *dataset, hid_t *space,
                            error_report *error)
{
    /* Native HDF5 crashes on a list with no selection, where this private property is NULL. */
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
    int status = 0;
    H5E_BEGIN_TRY
    status = probe_with_scratch(extent, transfer_list, space, error);
    H5E_END_TRY
    H5Sclose(extent);
    return status;
}
