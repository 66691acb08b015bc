/* What HDF5's MPI settings mean for a store: its team, and which transfers are collective. */
#include "vol/mpi/parallel.h"

#include "vol/core/open_file.h"
#include "vol/mpi/communicator.h"
#include "vol/core/report.h"

#include <stdlib.h>

int parallel_join(hid_t access_list, model_options *options, error_report *error)
{
    MPI_Comm communicator = MPI_COMM_NULL;
    if (H5Pget_driver(access_list) != H5FD_MPIO)
        return 0;
    /* HDF5 gives a duplicate, so our messages never meet the program's. */
    if (H5Pget_fapl_mpio(access_list, &communicator, NULL) < 0)
        return error_from_hdf5(error, "cannot get the file's communicator");
    return communicator_team(communicator, &options->team, error);
}

static team_mode mode_of(hid_t transfer_list)
{
    H5FD_mpio_xfer_t mode = H5FD_MPIO_INDEPENDENT;
    if (transfer_list == H5P_DEFAULT || transfer_list == H5P_DATASET_XFER_DEFAULT ||
        H5Pget_dxpl_mpio(transfer_list, &mode) < 0)
        return TEAM_INDEPENDENT;
    return mode == H5FD_MPIO_COLLECTIVE ? TEAM_COLLECTIVE : TEAM_INDEPENDENT;
}

static model_object *dataset_at(const void *batch, size_t position)
{
    return ((const transfer_batch *)batch)->datasets[position]->object;
}

int parallel_transfer(const transfer_batch *batch, gather_transfer *transfers, size_t count,
                      bool writing, int status, error_report *error)
{
    team_transfer call = {.dataset_at = dataset_at,
                          .datasets = batch,
                          .dataset_count = batch->count,
                          .transfers = transfers,
                          .count = count,
                          .writing = writing,
                          .mode = mode_of(batch->transfer_list)};
    return model_team_transfer(&call, status, error);
}

bool parallel_file_optional(const vol_handle *file, int operation, void *arguments, int *status,
                            error_report *error)
{
    H5VL_native_file_optional_args_t *given = arguments;
    model_file *model = handle_model_file(file);
    if (operation != H5VL_NATIVE_FILE_GET_MPI_ATOMICITY &&
        operation != H5VL_NATIVE_FILE_SET_MPI_ATOMICITY)
        return false;
    *status = 0;
    if (H5Pget_driver(file->file->access_list) != H5FD_MPIO)
        *status = error_set(error, ERROR_INVALID, "the file was not opened with the MPI driver");
    else if (operation == H5VL_NATIVE_FILE_SET_MPI_ATOMICITY)
        *status = model_file_set_atomic(model, given->set_mpi_atomicity.flag, error);
    else
        *given->get_mpi_atomicity.flag = model_file_is_atomic(model);
    return true;
}
