/* One call's reading: cached chunks are copied at once, and the others wait their turn to be cut
 * into jobs, within a window. */
#ifndef STORAGE_GATHER_READ_H
#define STORAGE_GATHER_READ_H

#include "storage/gather/read/fetch.h"

/* Bytes that are copied from the cache sooner than a worker could be given them. */
enum {
    INLINE_COPY = 128 << 10
};

typedef struct read_call {
    job_window window;
    fetch_job *pending; /* tasks of one object each, not yet started */
    chunk_task *missing;
    size_t missing_capacity;
    bool failed;
    error_report *error;
} read_call;

/* Keeps the first failure. `plan` may be NULL, and a NULL report is for lack of memory. */
void read_fail(read_call *call, const transfer_plan *plan, const error_report *error);
/* Fetches tasks of an object that is not being stored. With no plan it only loads their chunks. */
void read_request(read_call *call, const transfer_plan *plan, cached_object *object,
                  const chunk_task *tasks, size_t count);
/* Copies a task from a chunk that holds all that it needs. */
void read_cached(read_call *call, const transfer_plan *plan, const chunk_task *task,
                 cached_chunk *chunk);
/* Returns once nothing is pending and the window has room or, with `all`, is empty. */
void read_pump(read_call *call, bool all);

/* Call it once for each transfer, before its first task. */
void admission_begin(const gather_transfer *transfer);
/* Instead of all these, for a transfer that has read one chunk, in no shard, past the cache. */
void admission_pass(const gather_transfer *transfer, const uint64_t *position);
/* Whether reads jump about in more of an uncompressed array than the cache holds. They then take
 * only the bytes that they need, and keep none. */
bool admission_is_shuffled(const gather_array *array);
static inline void admission_note_hit(gather_array *array)
{
    array->order.debt -= array->order.debt > 0;
}
/* Whether the task's chunk should stay in the cache. */
bool admission_wanted(const transfer_plan *plan, const uint64_t *position, const chunk_task *task);
/* Records a read that went past the cache. `waste` is a cost, as executor.h defines it. */
void admission_note(const gather_array *array, const uint64_t *position, size_t slot,
                    uint64_t waste);

/* How a large read of an uncompressed local array is cut. A band is one share of some tasks. */
typedef struct band_layout {
    uint64_t tasks;
    unsigned shares;
} band_layout;

/* False for a read that does not suit bands, or of which the cache holds or wants any chunk. */
bool bands_plan(const transfer_plan *plan, band_layout *layout);
/* False if anything was unusual, a failure too, which the usual jobs will then meet again. */
bool bands_read(const transfer_plan *plan, band_layout layout);

/* Whether pick_read can read some of an array's elements of variable size alone. */
bool pick_is_possible(const gather_array *array);
/* Does a job of one task on the calling thread. Whatever is unusual, an absent or damaged chunk
 * too, is KV_CONFLICT, for a read of the whole chunk to meet again. */
MUST_CHECK kv_status pick_read(fetch_job *fetch, error_report *error);

/* Does the whole transfer if it is a short row of one chunk that is cached, or is read shuffled
 * from a local store. Says whether it has. */
bool read_row(const gather_transfer *transfer);

MUST_CHECK int read_transfers(gather_transfer *transfers, size_t count, error_report *error);
/* Makes a chunk of a held object valid, and pins it. */
cached_chunk *read_load(cached_object *object, size_t slot, error_report *error);

/* Starts loading the chunks that reads like this one will want next. `missed` says that this one
 * has had to fetch some. */
void read_prefetch(const transfer_plan *plan, bool missed);

#endif
