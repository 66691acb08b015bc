/* Reads from an uncompressed chunk only the bytes that a task needs. */
#ifndef STORAGE_GATHER_READ_PARTIAL_H
#define STORAGE_GATHER_READ_PARTIAL_H

#include "storage/gather/memory/workspace.h"
#include "storage/gather/plan/plan.h"

/* The chunk lies at `offset` in the reader's object. `waste` is how much more the read cost than a
 * copy from a cached chunk. executor.h defines the unit of cost. */
MUST_CHECK int partial_read(const transfer_plan *plan, const chunk_task *task, kv_reader *reader,
                            uint64_t offset, workspace *space, uint64_t *waste,
                            error_report *error);

/* The first element of its chunk that a task names, and the one after its last. */
void partial_bounds(const transfer_plan *plan, const chunk_task *task, uint64_t *first,
                    uint64_t *end);

#endif
