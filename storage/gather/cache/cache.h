/* The process's decoded chunks and shard indexes, clean and dirty, within one budget.
 *
 * Only the calling thread uses these functions. A job may use a chunk's bytes while the chunk is
 * pinned, and an object's position while the object is held. */
#ifndef STORAGE_GATHER_CACHE_H
#define STORAGE_GATHER_CACHE_H

#include "storage/gather/array.h"

/* A place in the order of use, for what can be dropped. */
typedef struct cache_use {
    list_link link;
    bool is_index;
} cache_use;

typedef struct cached_chunk {
    struct cached_object *object;
    size_t slot;
    uint8_t *data;           /* NULL for a chunk known to be absent */
    uint8_t *mask;           /* which bytes were written; NULL when none were, or all */
    size_t first_gap;        /* every byte before it was written */
    struct heap_block *heap; /* what elements of variable size point into */
    size_t heap_bytes;
    size_t counted_bytes;
    unsigned pins;
    bool valid;    /* bytes that were not written hold what was stored */
    bool dirty;    /* written bytes wait to be stored */
    bool complete; /* every byte waits to be stored */
    bool loading;
    bool passing; /* to be dropped once it has been read whole */
    cache_use use;
} cached_chunk;

typedef struct cached_object {
    gather_array *array;
    cached_chunk **chunks; /* by slot */
    size_t chunk_count;
    size_t dirty_count;
    size_t complete_count;
    unsigned holds;
    unsigned jobs;
    bool storing;
    bool stored_early;
    bool rewritten; /* storing it early has proved a waste */
    shard_entry *index;
    kv_version *version; /* of the index */
    cache_use index_use;
    list_link waiting;
    list_link waiting_in_array;
    uint64_t position[];
} cached_object;

/* Every entry point calls this first. In a forked child it disowns the parent's waiting writes. */
void cache_enter(void);
void cache_add_array(gather_array *array);
void cache_remove_array(gather_array *array);
/* Drops what is clean. The array has no job in flight. */
void cache_forget(gather_array *array);

uint64_t cache_capacity(void);
/* Drops clean things until `bytes` more would fit. False when that is not enough. */
bool cache_make_room(uint64_t bytes);
/* Whether the chunks of a transfer can all stay. */
bool cache_suits(const gather_array *array, uint64_t chunk_count);

/* How many jobs are in flight, for all arrays. */
size_t cache_job_count(void);

/* Finds or adds an object, which lasts until released and empty. NULL when out of memory. */
cached_object *cache_hold(gather_array *array, const uint64_t *position);
void cache_release(cached_object *object);
/* A job holds its object, and whatever would disturb it waits for the job. */
void cache_begin_job(cached_object *object);
void cache_end_job(cached_object *object);

/* By its position in the chunk grid, or NULL. Neither pinned nor marked as used. */
cached_chunk *cache_find(const gather_array *array, const uint64_t *chunk_position);
void cache_touch(cached_chunk *chunk);
/* Finds or adds a chunk, with room for its bytes, and pins it. NULL when out of memory. */
cached_chunk *cache_claim(cached_object *object, size_t slot);
void cache_pin(cached_chunk *chunk);
/* Drops a chunk that holds nothing, or with `keep` false, nothing that waits. Its object is held.
 */
void cache_unpin(cached_chunk *chunk, bool keep);
/* Says that the chunk is absent from the store, and nothing was written to it. */
void cache_mark_absent(cached_chunk *chunk);

/* Readies a pinned chunk for a write, with a mask unless the write will set every byte. */
MUST_CHECK int cache_begin_write(cached_chunk *chunk, bool whole, error_report *error);
void cache_end_write(cached_chunk *chunk);
void cache_mark_stored(cached_chunk *chunk);
/* Puts an object on the waiting lists, or takes it off, as its state now calls for. */
void cache_review(cached_object *object);
/* The dirty object, not being stored, that was written longest ago; or NULL. */
cached_object *cache_oldest_waiting(void);

/* Takes over `index`, from malloc. */
void cache_keep_index(cached_object *object, shard_entry *index, const kv_version *version);
void cache_touch_index(cached_object *object);
void cache_drop_index(cached_object *object);

/* Copies what the views point at into the chunk, and points them there. Safe in a job. */
MUST_CHECK int chunk_adopt_values(cached_chunk *chunk, byte_view *views, size_t count,
                                  error_report *error);
void chunk_free_values(cached_chunk *chunk);

#endif
