#include "vol/mpi/parallel.h"

#include "vol/core/report.h"
#include "vol/mpi/communicator.h"

int parallel_join(hid_t access_list, model_options *options, error_report *error)
{
    MPI_Comm comm = MPI_COMM_NULL;
    if (H5Pget_driver(access_list) != H5FD_MPIO)
        return 0;
    /* HDF5 gives a duplicate, so our messages never meet the program's. */
    if (H5Pget_fapl_mpio(access_list, &comm, NULL) < 0)
        return error_from_hdf5(error, "cannot get the file's communicator");
    return communicator_from_mpi(comm, &options->communicator, error);
}

bool parallel_is_collective(hid_t transfer_list)
{
    H5FD_mpio_xfer_t mode = H5FD_MPIO_INDEPENDENT;
    return transfer_list != H5P_DEFAULT && transfer_list != H5P_DATASET_XFER_DEFAULT &&
           H5Pget_dxpl_mpio(transfer_list, &mode) >= 0 && mode == H5FD_MPIO_COLLECTIVE;
}
