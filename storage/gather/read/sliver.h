/* Reads from an uncompressed local chunk only the bytes that a task needs. */
#ifndef STORAGE_GATHER_READ_SLIVER_H
#define STORAGE_GATHER_READ_SLIVER_H

#include "storage/gather/plan/plan.h"
#include "storage/gather/workspace.h"

/* The chunk lies at `offset` in the reader's object. `waste` is what the read cost beyond a copy
 * from a cached chunk, as bytes copied in the same time. */
MUST_CHECK int sliver_read(const transfer_plan *plan, const chunk_task *task, kv_reader *reader,
                           uint64_t offset, workspace *space, uint64_t *waste, error_report *error);

/* The first element of its chunk that a task names, and the one after its last. */
void sliver_bounds(const transfer_plan *plan, const chunk_task *task, uint64_t *first,
                   uint64_t *end);

#endif
