/* HDF5 evaluates a transform only inside a native transfer, so the elements pass through a dataset
 * in memory. */
#include "vol/translate/conversion/plan.h"

#include "vol/core/native.h"
#include "vol/core/report.h"

#include <stdlib.h>

size_t transform_length(hid_t transfer_list)
{
    ssize_t length;
    /* Asking is an error when there is none. */
    H5E_BEGIN_TRY
    {
        length = H5Pget_data_transform(transfer_list, NULL, 0);
    }
    H5E_END_TRY
    if (length > 0)
        return (size_t)length;
    H5Eclear2(H5E_DEFAULT);
    return 0;
}

int transform_find(hid_t transfer_list, char **expression, error_report *error)
{
    size_t length = transform_length(transfer_list);
    *expression = NULL;
    if (length == 0)
        return 0;
    *expression = calloc(length + 1, 1);
    if (!*expression)
        return error_no_memory(error);
    if (H5Pget_data_transform(transfer_list, *expression, length + 1) < 0)
        return error_from_hdf5(error, "cannot get the data transform");
    return 0;
}

int transform_apply(const char *expression, hid_t type_id, const void *source, void *destination,
                    size_t count, error_report *error)
{
    hid_t transfer = -1, space = -1, file = -1, dataset = -1;
    int status = 0;
    if ((transfer = H5Pcreate(H5P_DATASET_XFER)) < 0 ||
        H5Pset_data_transform(transfer, expression) < 0 ||
        (space = H5Screate_simple(1, &(hsize_t){count}, NULL)) < 0 ||
        (file = native_create_in_memory(&file)) < 0 ||
        (dataset = H5Dcreate_anon(file, type_id, space, H5P_DEFAULT, H5P_DEFAULT)) < 0 ||
        H5Dwrite(dataset, type_id, H5S_ALL, H5S_ALL, H5P_DEFAULT, source) < 0 ||
        H5Dread(dataset, type_id, H5S_ALL, H5S_ALL, transfer, destination) < 0)
        status = error_from_hdf5(error, "cannot apply the data transform");
    id_close(dataset);
    id_close(file);
    id_close(space);
    id_close(transfer);
    return status;
}
