/* Parallel HDF5. In a serial build there is never a team, and vol/mpi/ is left out. */
#ifndef VOL_PARALLEL_H
#define VOL_PARALLEL_H

#include "storage/model/team/team.h"
#include "vol/dataset/transfer.h"

#ifdef VOL_ZARR_MPI

/* Gives the options a team if the access list has the MPI driver and several ranks. The options
 * must then go to model_file_create, model_file_open or model_file_delete, which frees it. */
MUST_CHECK int parallel_join(hid_t access_list, model_options *options, error_report *error);
/* In place of gather_read or gather_write, where the file has a team. Every rank must get here,
 * even one with nothing selected, or whose `status` says that it has failed already. */
MUST_CHECK int parallel_transfer(const transfer_batch *batch, gather_transfer *transfers,
                                 size_t count, bool writing, int status, error_report *error);
/* Serves the file operations that only parallel HDF5 has. False for any other. */
bool parallel_file_optional(const vol_handle *file, int operation, void *arguments, int *status,
                            error_report *error);

#else

#define parallel_join(access_list, options, error) 0
#define parallel_transfer(batch, transfers, count, writing, status, error) (status)
#define parallel_file_optional(file, operation, arguments, status, error) false

#endif

#endif
