/* What HDF5's MPI settings mean for a store. A serial build leaves out the C files of vol/mpi/. */
#ifndef VOL_MPI_PARALLEL_H
#define VOL_MPI_PARALLEL_H

#include "storage/model/model.h"

#include <hdf5.h>

#ifdef VOL_ZARR_MPI

#define parallel_is_driver(driver) ((driver) == H5FD_MPIO)
/* Collective. Gives the options a communicator if the access list has the MPI driver and several
 * ranks. They must then go to model_file_create, model_file_open or model_file_delete, which frees
 * it. */
MUST_CHECK int parallel_join(hid_t access_list, model_options *options, error_report *error);
bool parallel_is_collective(hid_t transfer_list);

#else

#define parallel_is_driver(driver) false
#define parallel_join(access_list, options, error) 0
#define parallel_is_collective(transfer_list) false

#endif

#endif
