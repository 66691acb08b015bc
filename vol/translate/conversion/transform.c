/* HDF5 evaluates a transform only inside a native transfer, so the elements pass through a dataset
 * in memory. */
#include "vol/translate/conversion/transform.h"

#include "vol/core/report.h"

#include <stdlib.h>

int transform_find(hid_t transfer_list, char **expression, error_report *error)
{
    ssize_t length;
    *expression = NULL;
    /* Asking is an error when there is none. */
    H5E_BEGIN_TRY
    {
        length = H5Pget_data_transform(transfer_list, NULL, 0);
    }
    H5E_END_TRY
    if (length <= 0) {
        H5Eclear2(H5E_DEFAULT);
        return 0;
    }
    *expression = calloc((size_t)length + 1, 1);
    if (!*expression)
        return error_no_memory(error);
    if (H5Pget_data_transform(transfer_list, *expression, (size_t)length + 1) < 0)
        return error_from_hdf5(error, "cannot get the data transform");
    return 0;
}

int transform_apply(const char *expression, hid_t type_id, const void *source, void *destination,
                    size_t count, error_report *error)
{
    enum {
        GROWTH = 1 << 20
    };
    hid_t access = -1, transfer = -1, space = -1, file = -1, dataset = -1;
    /* The driver first tries to open the name, so it is one that cannot exist. */
    bool succeeded =
        (access = H5Pcreate(H5P_FILE_ACCESS)) >= 0 && H5Pset_vol(access, H5VL_NATIVE, NULL) >= 0 &&
        H5Pset_fapl_core(access, GROWTH, false) >= 0 &&
        (transfer = H5Pcreate(H5P_DATASET_XFER)) >= 0 &&
        H5Pset_data_transform(transfer, expression) >= 0 &&
        (space = H5Screate_simple(1, &(hsize_t){count}, NULL)) >= 0 &&
        (file = H5Fcreate("/dev/null/transform", H5F_ACC_TRUNC, H5P_DEFAULT, access)) >= 0 &&
        (dataset = H5Dcreate_anon(file, type_id, space, H5P_DEFAULT, H5P_DEFAULT)) >= 0 &&
        H5Dwrite(dataset, type_id, H5S_ALL, H5S_ALL, H5P_DEFAULT, source) >= 0 &&
        H5Dread(dataset, type_id, H5S_ALL, H5S_ALL, transfer, destination) >= 0;
    int status = succeeded ? 0 : error_from_hdf5(error, "cannot apply the data transform");
    const hid_t opened[] = {dataset, file, space, transfer, access};
    for (size_t i = 0; i < sizeof opened / sizeof *opened; i++)
        if (opened[i] >= 0)
            H5Idec_ref(opened[i]);
    return status;
}
