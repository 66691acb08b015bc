/* One job of a read: a request for part of an object, and the tasks that its bytes serve. */
#ifndef STORAGE_GATHER_READ_FETCH_H
#define STORAGE_GATHER_READ_FETCH_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/cache/jobs.h"
#include "storage/gather/plan/plan.h"
#include "storage/gather/workspace.h"

typedef enum fetch_kind {
    FETCH_CACHED, /* no request: the tasks' chunks are ready, or known to be absent */
    FETCH_OBJECT,
    FETCH_INDEX,
    FETCH_CHUNKS, /* one range of a shard, which holds every task's `stored` entry */
    FETCH_PART,   /* one range of an uncompressed remote chunk */
    FETCH_SLIVERS /* of uncompressed local chunks, in a shard or not */
} fetch_kind;

/* A task with a `chunk` loads it. A task is copied to the caller's buffer when there is a plan,
 * unless the map has a converter and the task a chunk: that is left for the calling thread. */
typedef struct fetch_job {
    executor_job job;
    fetch_kind kind;
    cached_object *object;
    const transfer_plan *plan;
    struct read_call *call; /* NULL when reading ahead */
    struct fetch_job *next;
    unsigned attempts;
    bool located; /* the tasks have their `stored` entries, as of the request's version */

    /* The outcome is the request's status. KV_CONFLICT says that the shard has been replaced. */
    kv_request request;
    shard_entry *index; /* from malloc */
    uint64_t waste;

    size_t drawn; /* tasks already handed to other jobs */
    size_t count;
    chunk_task tasks[];
} fetch_job;

/* Holds the object. NULL when out of memory. */
fetch_job *fetch_new(cached_object *object, const chunk_task *tasks, size_t count);
void fetch_free(fetch_job *fetch);
/* Its `finish` must be set. */
void fetch_start(fetch_job *fetch);
/* Does a local job's work on this thread, and does not finish it. */
void fetch_run(fetch_job *fetch);
/* Marks a loaded chunk valid, or a failed one no longer loading. It stays pinned. */
void fetch_settle_chunk(const fetch_job *fetch, const chunk_task *task);

/* Requests for a shard's index, and their replies. An absent shard gives no chunks. */
void fetch_ask_for_index(const gather_array *array, kv_request *request);
MUST_CHECK int fetch_decode_index(const gather_array *array, const kv_request *request,
                                  shard_entry **index, error_report *error);

/* Starts loading the chunks that reads like this one will want next. */
void read_ahead(const transfer_plan *plan, bool missed);

#endif
