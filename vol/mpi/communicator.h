/* A team made of the ranks of an MPI communicator. */
#ifndef VOL_MPI_COMMUNICATOR_H
#define VOL_MPI_COMMUNICATOR_H

#include "storage/model/model.h"

#include <mpi.h>

/* Collective. Owns the communicator, even when it fails. Gives NULL for a single rank. */
MUST_CHECK int communicator_team(MPI_Comm communicator, model_team **team, error_report *error);

#endif
