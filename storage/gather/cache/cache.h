/* The process's decoded chunks and shard indexes, clean and dirty, within one budget.
 *
 * Only the calling thread uses these functions. A pinned chunk and a held object are not evicted,
 * so a job may use the chunk's bytes and the object's position. To claim a chunk is to find or add
 * it, with memory for its bytes, and pin it.
 *
 * A dirty chunk may be compact: its waiting writes are a log, or the whole chunk already encoded.
 * Claiming it expands them into bytes and a mask, which can be dropped again until the next write.
 */
#ifndef STORAGE_GATHER_CACHE_H
#define STORAGE_GATHER_CACHE_H

#include "storage/gather/array.h"
#include "storage/gather/cache/jobs.h"
#include "storage/gather/cache/stores.h"

/* An entry on the least-recently-used list of what can be dropped. */
typedef struct cache_use {
    list_link link;
    bool is_index;
} cache_use;

typedef struct cached_chunk {
    struct cached_object *object;
    size_t slot;
    uint8_t *data;   /* NULL for a chunk known to be absent, or that is only compact */
    byte_buffer log; /* see log.h */
    byte_buffer encoded;
    uint8_t *mask;           /* which bytes were written; NULL when none were, or all */
    uint8_t *fields;         /* see fields.h */
    size_t first_gap;        /* every byte before it was written */
    struct heap_block *heap; /* what elements of variable size point into */
    size_t heap_bytes;
    size_t counted_bytes;
    size_t counted_waiting; /* those of them that only storing can free */
    unsigned pins;
    bool valid;    /* bytes that were not written hold what was stored */
    bool dirty;    /* written bytes wait to be stored */
    bool complete; /* every byte waits to be stored */
    bool loading;
    bool evict_after_read; /* prefetched or borrowed: dropped once it is read whole */
    cache_use use;
} cached_chunk;

typedef struct shard_index {
    kv_version version;    /* of the shard that it came from */
    shard_entry entries[]; /* by slot */
} shard_index;

typedef struct cached_object {
    gather_array *array;
    cached_chunk **chunks; /* by slot */
    size_t chunk_count;
    size_t dirty_count;
    size_t complete_count;
    unsigned holds;
    unsigned jobs;
    bool storing;
    bool failed; /* storing its waiting writes has failed */
    bool stored_early;
    bool rewritten; /* written to again after it was stored early, so now it waits */
    shard_index *index;
    cache_use index_use;
    uint64_t written_at; /* orders the waiting objects of different stores */
    list_link link_in_store;
    list_link link_in_array;
    uint64_t position[];
} cached_object;

/* Every entry point calls this first. In a forked child it sets the parent's waiting writes aside.
 */
void cache_enter(void);
/* Counts those calls, from 1. */
uint64_t cache_call_number(void);
void cache_add_array(gather_array *array);
void cache_remove_array(gather_array *array);
/* Drops what is clean. The array has no job in flight. */
void cache_forget(gather_array *array);

uint64_t cache_capacity(void);
/* What the cache may hold beyond its capacity while failed objects take up room that no eviction
 * can free. Otherwise 0. */
uint64_t cache_reserve(void);
/* Drops clean things until `bytes` more would fit. False when that is not enough. */
bool cache_make_room(uint64_t bytes);
/* Whether the chunks of a transfer can all stay. */
bool cache_suits(const gather_array *array, uint64_t chunk_count);

bool cache_has_dirty(void);
/* The bytes that only storing can free. */
uint64_t cache_waiting_bytes(void);

/* Finds or adds an object, which lasts until released and empty. */
cached_object *cache_hold(gather_array *array, const uint64_t *position, error_report *error);
void cache_release(cached_object *object);
/* A job holds its object, and whatever would disturb it waits for the job. */
void cache_begin_job(cached_object *object);
void cache_end_job(cached_object *object);
/* Waits until the object has no job in flight. */
void cache_drain_object(const cached_object *object);

/* By its position in the chunk grid, or NULL. Neither pinned nor marked as used. */
cached_chunk *cache_find(const gather_array *array, const uint64_t *chunk_position);
void cache_touch(cached_chunk *chunk);
cached_chunk *cache_claim(cached_object *object, size_t slot, error_report *error);
/* The same, with no memory for its bytes. */
cached_chunk *cache_claim_compact(cached_object *object, size_t slot, error_report *error);
/* Expands a chunk that is only compact, if it can. Its object is held, and is not being stored. */
void cache_expand(cached_chunk *chunk);
void cache_pin(cached_chunk *chunk);
/* The last unpin drops a clean chunk that holds nothing, or with `keep` false, any clean chunk. The
 * chunk's object must be held. */
void cache_unpin(cached_chunk *chunk, bool keep);
/* Says that the chunk is absent from the store, and nothing was written to it. */
void cache_mark_absent(cached_chunk *chunk);

/* Readies a pinned chunk for a write, with a mask unless the write will set every byte. */
MUST_CHECK int cache_begin_write(cached_chunk *chunk, bool whole, error_report *error);
void cache_end_write(cached_chunk *chunk);
/* Ends a write that added to the log of a pinned chunk with no bytes. */
void cache_end_logging(cached_chunk *chunk);
/* Replaces all of a pinned chunk by encoded bytes, which it takes over. */
void cache_write_encoded(cached_chunk *chunk, byte_buffer *encoded);
/* Of a chunk that came encoded and needs only to be copied; 0 for any other, or for NULL. */
size_t chunk_finished_size(const cached_chunk *chunk);
/* What to store for a chunk that came encoded, in it or in the scratch. Safe in a job. */
MUST_CHECK int chunk_finish_encoded(const cached_chunk *chunk, codec_scratch *scratch,
                                    byte_view *stored, error_report *error);
void cache_mark_stored(cached_chunk *chunk);
/* Drops all of a held object that has no job in flight, its waiting writes too. */
void cache_discard(cached_object *object);

/* Moves an object to the end of the lists that its state calls for, or off them. */
void cache_relist(cached_object *object);
/* Takes a dirty object off the waiting lists, so that eviction passes over it. */
void cache_mark_failed(cached_object *object, const error_report *cause);
/* Puts the objects of the array's failed list back on the waiting lists. */
void cache_retry_failed(gather_array *array);
/* The first object of an array's waiting or failed list, which is not empty. */
static inline cached_object *cache_first_in(const list_link *list)
{
    return CONTAINER_OF(list->next, cached_object, link_in_array);
}

/* Takes over `index`, from malloc. */
void cache_keep_index(cached_object *object, shard_index *index);
void cache_touch_index(cached_object *object);
void cache_drop_index(cached_object *object);

/* Copies what the views point at into the chunk, and points them there. Safe in a job. */
MUST_CHECK int chunk_adopt_values(cached_chunk *chunk, byte_view *views, size_t count,
                                  error_report *error);
/* The same, where they point into this buffer, which it takes over. */
MUST_CHECK int chunk_adopt_buffer(cached_chunk *chunk, byte_buffer *buffer, error_report *error);
void chunk_free_values(cached_chunk *chunk);

#endif
