/* One job of a read: a request for part of an object, and the tasks that its bytes serve. */
#ifndef STORAGE_GATHER_READ_FETCH_H
#define STORAGE_GATHER_READ_FETCH_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/memory/workspace.h"
#include "storage/gather/plan/plan.h"

typedef enum fetch_kind {
    FETCH_CACHED, /* no request: the tasks' chunks are ready, or known to be absent */
    FETCH_OBJECT,
    FETCH_INDEX,
    FETCH_CHUNKS, /* one range of a shard, which holds every task's `stored` entry */
    FETCH_RANGES, /* a few ranges of one uncompressed chunk, with a request for each */
    FETCH_PARTIAL /* many small ranges of uncompressed chunks, through a kv_reader */
} fetch_kind;

enum {
    MOST_RANGES = 64,
    RANGE_GAP = 16 << 10, /* unwanted bytes that are fetched to join two of them */
};

typedef struct chunk_ranges {
    uint64_t gap; /* in elements */
    uint64_t bytes;
    size_t count;
    kv_request requests[]; /* by offset */
} chunk_ranges;

/* A task with a `chunk` loads it. A task is copied to the caller's buffer when there is a plan,
 * unless the map has a converter and the task a chunk or ranges: that is left for the calling
 * thread. */
typedef struct fetch_job {
    executor_job job;
    fetch_kind kind;
    cached_object *object;
    const transfer_plan *plan;
    struct read_call *call; /* NULL for a prefetch */
    struct fetch_job *next;
    unsigned attempts;
    bool located; /* the tasks have their `stored` entries, as of the request's version */

    /* The outcome is the request's status. KV_CONFLICT says that the object has been replaced, or
     * is larger than was guessed. */
    kv_request request;
    shard_index *index; /* from malloc */
    chunk_ranges *ranges;
    atomic_size_t unanswered;
    uint64_t waste;
    uint64_t bytes_read;
    uint64_t seen_size; /* of a chunk of variable size, where that is known to be large; or 0 */
    bool is_guess;      /* the request's limit */

    size_t handed_on; /* tasks already handed to other jobs */
    size_t count;
    chunk_task tasks[];
} fetch_job;

/* What each of the job's chunks will probably hold in elements of variable size. */
static inline uint64_t fetch_heap_bytes(const fetch_job *fetch)
{
    return greater(fetch->object->array->heap_bytes, fetch->seen_size);
}

/* Holds the object. NULL when out of memory. */
fetch_job *fetch_new(cached_object *object, const chunk_task *tasks, size_t count);
void fetch_free(fetch_job *fetch);
/* Its `finish` must be set. */
void fetch_start(fetch_job *fetch);
/* Does a FETCH_PARTIAL job's work on this thread, and does not finish it. */
void fetch_run(fetch_job *fetch);
/* Tells the guard and the profile what the job has read. */
void fetch_note_outcome(const fetch_job *fetch);
/* Marks a loaded chunk valid, or a failed one no longer loading. It stays pinned. */
void fetch_end_load(const fetch_job *fetch, const chunk_task *task);

/* Requests for a shard's index, and their replies. The index comes from malloc, and an absent
 * shard has no chunks. */
void fetch_ask_for_index(const gather_array *array, kv_request *request);
MUST_CHECK int fetch_decode_index(const gather_array *array, const kv_request *request,
                                  shard_index **index, error_report *error);

/* For a job of one task. It gets at most `most` ranges, or else one that spans them all. */
MUST_CHECK int ranges_plan(fetch_job *fetch, size_t most, error_report *error);
/* KV_CONFLICT unless the replies are of one version of the object. */
MUST_CHECK kv_status ranges_check(fetch_job *fetch, error_report *error);
MUST_CHECK int ranges_copy(const fetch_job *fetch, error_report *error);
void ranges_free(fetch_job *fetch);

/* The chunk lies at `offset` in the reader's object. `waste` is how much more the read cost than a
 * copy from a cached chunk. executor.h defines the unit of cost. */
MUST_CHECK int partial_read(const transfer_plan *plan, const chunk_task *task, kv_reader *reader,
                            uint64_t offset, workspace *space, uint64_t *waste,
                            error_report *error);

#endif
