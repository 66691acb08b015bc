/* One job of a write: it stores one object, by a put when it has every byte, and otherwise by an
 * atomic update of what is there. */
#ifndef STORAGE_GATHER_WRITE_STORE_H
#define STORAGE_GATHER_WRITE_STORE_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/cache/jobs.h"
#include "storage/gather/plan/plan.h"
#include "storage/gather/workspace.h"

/* Jobs that someone waits for. */
typedef struct store_call {
    job_window window;
    size_t failures;
    size_t successes;
    error_report *error; /* takes the first failure */
} store_call;

/* A task's elements come from its cached chunk, or else from the plan's buffer. */
typedef struct store_job {
    executor_job job;
    cached_object *object;
    const transfer_plan *plan;
    const byte_view *encoded; /* or the one task's chunk is given, already encoded */
    const uint64_t *shape;    /* or there are no tasks, and all outside this shape is cleared */
    store_call *call;         /* NULL in the background */
    kv_request request;
    byte_view body;
    byte_buffer built;
    size_t count;
    chunk_task tasks[]; /* by ascending slot */
} store_job;

/* For an object with no job in flight. NULL, with the call's failure recorded, when out of memory.
 */
store_job *store_new(store_call *call, cached_object *object, size_t task_count);
/* Waits until the call's window has room for another. */
void store_start(store_job *store);
void store_wait(store_call *call);
/* Records a failure of the call. A NULL report is for lack of memory. */
void store_fail(store_call *call, const error_report *error);

/* Starts storing the dirty chunks of an object that is waiting. False when out of memory. */
bool store_dirty(store_call *call, cached_object *object);
/* Starts storing a waiting object in the background, if all of it has been written and that is
 * wise. */
void store_early(cached_object *object);
/* The same for each object of the array that waits. */
void store_all_early(gather_array *array);
/* Stores what has waited longest, until the cache has room or holds nothing that can go. */
MUST_CHECK int store_make_room(uint64_t bytes, error_report *error);

/* Makes room for a chunk of a held object, waits for the object's jobs, and pins the chunk. With
 * `loaded` it is valid too. */
MUST_CHECK int store_claim(cached_object *object, size_t slot, bool loaded, cached_chunk **chunk,
                           error_report *error);

#endif
