/* Peers: the ranks that mpiexec has started for one piece of work. Without MPI, or without mpiexec,
 * there is one. Only the program's own thread may call these.
 *
 * All ranks make the same calls in the same order, except peers_poll and those that only ask. */
#ifndef TOOLS_H5ZARR_CORE_PEERS_H
#define TOOLS_H5ZARR_CORE_PEERS_H

#include "common/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Before HDF5 starts, and after its files have been closed. */
void peers_start(void);
void peers_end(void);
/* From now on, the ranks that give the same key are on their own. */
void peers_group(uint64_t key);
/* While this is on, each rank counts as the only one. */
void peers_set_apart(bool is_apart);

unsigned peers_count(void);
unsigned peers_rank(void);
/* How many ranks may run on this one's cores, itself included. */
unsigned peers_on_cores(void);
/* Whether mpiexec has started several, and this program was built without MPI. */
bool peers_are_unaware(void);

/* Fails, some calls later, once another rank has brought a failure to peers_agree. Never waits. */
MUST_CHECK int peers_poll(error_report *error);
/* Waits until all have succeeded, or one has failed. Then all fail, with that one's report. */
MUST_CHECK int peers_agree(int status, error_report *error);
/* These two follow peers_agree. The first waits for all, and the second gives rank 0's bytes. */
bool peers_any(bool is_true);
void peers_broadcast(void *bytes, size_t size);

#endif
