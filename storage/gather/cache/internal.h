/* What the cache's files share. object.c comes first, then chunk.c, and then cache.c. */
#ifndef STORAGE_GATHER_CACHE_INTERNAL_H
#define STORAGE_GATHER_CACHE_INTERNAL_H

#include "storage/gather/cache/cache.h"

enum {
    BOOKKEEPING = 96 /* bytes that malloc and the hash table spend on each thing kept */
};

extern struct cache_totals {
    uint64_t used;
    uint64_t waiting_bytes;
    size_t dirty_objects;
    size_t failed_objects;
    list_link droppable; /* of cache_use, the least recently used first */
} cache_totals;

size_t object_index_size(const gather_array *array);
void object_set_failed(cached_object *object, bool failed);
/* Applies one function to each object, and another to each of its chunks. */
void objects_visit(gather_array *array, void (*object_step)(cached_object *object),
                   void (*chunk_step)(cached_chunk *chunk));

bool chunk_is_compact(const cached_chunk *chunk);
/* For a pinned chunk that has none. Its compact writes are expanded into them. */
MUST_CHECK int chunk_add_bytes(cached_chunk *chunk, error_report *error);
/* Drops a clean chunk, or the expanded bytes of a compact one. */
void chunk_evict(cached_chunk *chunk);
/* Drops its waiting writes too. */
void chunk_drop(cached_chunk *chunk);

#endif
