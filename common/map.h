/* A hash table from byte strings to pointers. Not locked.
 *
 * Keys are borrowed, and usually live inside their values. All zeros is an empty map. */
#ifndef COMMON_MAP_H
#define COMMON_MAP_H

#include "common/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct hash_map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
} hash_map;

/* NULL when the key is absent, so a value may not be NULL. */
void *map_get(const hash_map *map, const void *key, size_t key_size);
/* Adds the key, or replaces both it and its value. */
MUST_CHECK int map_put(hash_map *map, const void *key, size_t key_size, void *value,
                       error_report *error);
/* Returns the value that the key had, or NULL. */
void *map_remove(hash_map *map, const void *key, size_t key_size);
/* The next value in no set order, or NULL at the end. Start with *cursor at 0. */
void *map_next(const hash_map *map, size_t *cursor);
void map_free(hash_map *map);

/* The same in every process of one build, but not of every release: see stored_hash. */
uint64_t hash_bytes(const void *data, size_t size);

#endif
