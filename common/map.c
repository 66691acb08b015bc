#include "common/map.h"

#include <stdlib.h>
#include <string.h>

struct map_slot {
    const void *key;
    size_t key_size;
    uint64_t hash;
    void *value;
};

/* Both halves of a product with 2^64 over the golden ratio, so that every bit reaches the low ones.
 */
static uint64_t mix(uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)word * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = mix(size), word;
    for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | *bytes++;
    return mix(mix(hash ^ word));
}

/* The key's slot, or the empty one where it belongs. */
static struct map_slot *probe(const hash_map *map, const void *key, size_t key_size, uint64_t hash)
{
    size_t mask = map->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct map_slot *slot = &map->slots[at];
        if (!slot->value || (slot->hash == hash && slot->key_size == key_size &&
                             memcmp(slot->key, key, key_size) == 0))
            return slot;
    }
}

static int grow(hash_map *map, error_report *error)
{
    hash_map larger = {.capacity = map->capacity ? map->capacity * 2 : 4, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return error_no_memory(error);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct map_slot *slot = &map->slots[i];
        if (slot->value)
            *probe(&larger, slot->key, slot->key_size, slot->hash) = *slot;
    }
    free(map->slots);
    *map = larger;
    return 0;
}

void *map_get(const hash_map *map, const void *key, size_t key_size)
{
    return map->count ? probe(map, key, key_size, hash_bytes(key, key_size))->value : NULL;
}

int map_put(hash_map *map, const void *key, size_t key_size, void *value, error_report *error)
{
    if ((map->count + 1) * 4 > map->capacity * 3 && grow(map, error) < 0)
        return -1;
    uint64_t hash = hash_bytes(key, key_size);
    struct map_slot *slot = probe(map, key, key_size, hash);
    map->count += slot->value == NULL;
    *slot = (struct map_slot){key, key_size, hash, value};
    return 0;
}

void *map_remove(hash_map *map, const void *key, size_t key_size)
{
    if (map->count == 0)
        return NULL;
    struct map_slot *slot = probe(map, key, key_size, hash_bytes(key, key_size));
    void *value = slot->value;
    if (!value)
        return NULL;

    /* Backward-shift deletion: later entries fill the hole, so no probe stops short of them. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(slot - map->slots);
    for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
        if (((at - map->slots[at].hash) & mask) >= ((at - hole) & mask)) {
            map->slots[hole] = map->slots[at];
            hole = at;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const hash_map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(hash_map *map)
{
    free(map->slots);
    *map = (hash_map){0};
}
