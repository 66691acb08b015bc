/* A collective write, in which each stored object, a chunk or a shard, is written once. */
#ifndef STORAGE_MODEL_PARALLEL_COLLECTIVE_WRITE_H
#define STORAGE_MODEL_PARALLEL_COLLECTIVE_WRITE_H

#include "storage/model/object/object.h"
#include "storage/model/parallel/transfer.h"

MUST_CHECK int collective_write_run(model_file *file, const parallel_transfer *call,
                                    error_report *error);

#endif
