/* The model's communicator, over one of MPI's. */
#ifndef VOL_MPI_COMMUNICATOR_H
#define VOL_MPI_COMMUNICATOR_H

#include "storage/model/model.h"

#include <mpi.h>

/* Collective. Takes over `comm`, even when it fails. Gives NULL for a single rank. */
MUST_CHECK int communicator_from_mpi(MPI_Comm comm, model_communicator **communicator,
                                     error_report *error);

#endif
