/* The processes that open one store together: the ranks of an MPI program.
 *
 * Every rank makes the same changes to the hierarchy, in the same order, so all have the same
 * objects and tokens. Only the root rank, rank 0, writes metadata to the store. */
#ifndef STORAGE_MODEL_OBJECT_COMMUNICATOR_H
#define STORAGE_MODEL_OBJECT_COMMUNICATOR_H

#include "common/buffer.h"

#include <stdbool.h>

typedef struct model_communicator model_communicator;

/* All ranks call each function together, from the program's thread. */
typedef struct communicator_operations {
    /* Replaces `value` with the least that any rank gave. */
    int (*minimum)(model_communicator *communicator, int64_t *value, error_report *error);
    /* Copies the bytes of rank `from` to the others. */
    int (*broadcast)(model_communicator *communicator, unsigned from, void *bytes, size_t size,
                     error_report *error);
    /* Sends each rank one number, and receives one from each. */
    int (*exchange_sizes)(model_communicator *communicator, const uint64_t *sent,
                          uint64_t *received, error_report *error);
    /* Sends each rank its bytes, and fills each buffer, whose size is set, from its rank. */
    int (*exchange_bytes)(model_communicator *communicator, const byte_buffer *sent,
                          byte_buffer *received, error_report *error);
    void (*free)(model_communicator *communicator);
} communicator_operations;

struct model_communicator {
    const communicator_operations *operations;
    unsigned rank;
    unsigned size;
    unsigned local_ranks; /* that share this one's cores, itself included */
};

/* These take NULL as a process on its own. */

bool communicator_is_root(const model_communicator *communicator);
/* Waits for every rank, and fails on all if the status of any is negative. */
MUST_CHECK int communicator_agree(model_communicator *communicator, int status,
                                  error_report *error);
/* The same, and then gives every rank the root rank's bytes. */
MUST_CHECK int communicator_share(model_communicator *communicator, int status, byte_buffer *bytes,
                                  error_report *error);
MUST_CHECK int communicator_minimum(model_communicator *communicator, int64_t *value,
                                    error_report *error);
void communicator_free(model_communicator *communicator);

#endif
