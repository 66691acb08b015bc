/* Reads and writes of a parallel file.
 *
 * Creating, opening, flushing and closing a file, creating or resizing a dataset, and making,
 * moving or deleting a hard link wait for all ranks, and fail on all if they fail on one. */
#ifndef STORAGE_MODEL_PARALLEL_TRANSFER_H
#define STORAGE_MODEL_PARALLEL_TRANSFER_H

#include "storage/gather/gather.h"
#include "storage/model/object/communicator.h"
#include "storage/model/object/kinds.h"

/* One read or write. The transfers are those of the datasets that have a selection, in order. */
typedef struct parallel_transfer {
    model_object *(*dataset_at)(const void *datasets, size_t position);
    const void *datasets;
    size_t dataset_count;
    gather_transfer *transfers;
    size_t count;
    bool writing;
    bool collective;
} parallel_transfer;

bool model_file_is_parallel(const model_file *file);
/* Runs it, unless `status` says that preparing it failed. A collective write stores each chunk or
 * shard once, and is then visible to all. A failure shows on every rank: at once in a collective
 * transfer, and for an independent write at the next call that waits for all. */
MUST_CHECK int model_parallel_transfer(const parallel_transfer *call, int status,
                                       error_report *error);
/* In atomic mode independent transfers bypass the cache, so a barrier is enough to order them. */
MUST_CHECK int model_file_set_atomic(model_file *file, bool atomic, error_report *error);
bool model_file_is_atomic(const model_file *file);

#endif
