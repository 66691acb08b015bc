/* An object's new bytes, from its current ones and a job's changes. Runs on any thread. */
#ifndef STORAGE_GATHER_WRITE_REWRITE_H
#define STORAGE_GATHER_WRITE_REWRITE_H

#include "storage/gather/write/job.h"

/* The result lies in `built`, `current`, the workspace or the tasks' sources. `current` is NULL
 * when the object is absent, and may be when the job has every byte. */
kv_decision rewrite_object(write_job *job, const byte_view *current, byte_buffer *built,
                           workspace *space, byte_view *result, error_report *error);
/* The task sets every byte of its chunk. */
bool rewrite_is_complete(const write_job *job, const chunk_task *task);

/* Gives the request of a job that has every byte its parts: rows of the caller's buffer, or else
 * `body`. The workspace may be NULL, for lack of memory. */
MUST_CHECK int rewrite_for_put(write_job *job, workspace *space, error_report *error);
/* Whether `body` lies in the cache, and so outlives the workspace. */
bool rewrite_body_is_cached(const write_job *job);

/* Whether the job's chunk has large elements of variable size, which a put can take from the cache.
 * Unless it is complete, that put is for an absent chunk. */
bool rewrite_has_large_values(const write_job *job);
/* Gives its request the parts for that. False after a failure, which a rewrite will meet again. */
bool rewrite_values(write_job *job, workspace *space);

/* Whether the job's chunk is worth storing with holes, if it is absent. */
bool rewrite_may_be_sparse(const write_job *job);
/* Gives its request the parts for that, in `built` and the workspace. False when out of memory. */
bool rewrite_sparse(write_job *job, workspace *space);

/* The rest is between this folder's files. */

/* Copies the bytes that were written to an incomplete chunk over its other elements. */
void rewrite_apply_waiting(const cached_chunk *chunk, uint8_t *elements);

/* Whether the object has a value, or a whole chunk, outside the job's shape or saved shape. */
bool rewrite_finds_values(const write_job *job, byte_view current, workspace *space,
                          error_report *error);
/* These look at a chunk's elements outside `kept`. `written` is the cached chunk, if any. */
bool rewrite_holds_values(const gather_array *array, const uint8_t *elements, const uint64_t *kept);
bool rewrite_replaces_values(const gather_array *array, const uint8_t *stored,
                             const uint8_t *changed, const cached_chunk *written,
                             const uint64_t *kept);

typedef struct chunk_rewrite {
    write_job *job;
    workspace *space;
    error_report *error;
    uint8_t *elements; /* where the chunk is put together; NULL for in the workspace */
} chunk_rewrite;

/* Each takes a chunk's stored bytes and gives its new ones. An absent chunk has no data. */
MUST_CHECK int rewrite_change(chunk_rewrite *work, const chunk_task *task, byte_view current,
                              byte_view *result);
MUST_CHECK int rewrite_trim(chunk_rewrite *work, size_t slot, byte_view current, byte_view *result);

/* Fills `built`, or edits `current`. A task whose stored chunk is damaged is marked so and left
 * out, unless all are. */
kv_decision rewrite_shard(write_job *job, const byte_view *current, byte_buffer *built,
                          error_report *error);

#endif
