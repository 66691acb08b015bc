/* The bytes of a cached chunk's variable-size elements. */
#include "storage/gather/cache/cache.h"

#include <stdlib.h>
#include <string.h>

struct heap_block {
    struct heap_block *next;
    size_t used;
    size_t capacity;
    byte_buffer adopted; /* a block that has this has no bytes of its own */
    uint8_t bytes[];
};

static int add_block(cached_chunk *chunk, size_t capacity, error_report *error)
{
    struct heap_block *block = malloc(sizeof *block + capacity);
    if (!block)
        return error_no_memory(error);
    *block = (struct heap_block){.next = chunk->heap, .capacity = capacity};
    chunk->heap = block;
    chunk->heap_bytes += capacity;
    return 0;
}

static int reserve(cached_chunk *chunk, size_t size, error_report *error)
{
    if (chunk->heap && chunk->heap->capacity - chunk->heap->used >= size)
        return 0;
    return add_block(chunk, greater(size, lesser(chunk->heap_bytes + 64, MIB)), error);
}

int chunk_adopt_buffer(cached_chunk *chunk, byte_buffer *buffer, error_report *error)
{
    if (add_block(chunk, 0, error) < 0)
        return -1;
    chunk->heap->adopted = *buffer;
    chunk->heap_bytes += buffer->capacity;
    *buffer = (byte_buffer){0};
    return 0;
}

int chunk_adopt_values(cached_chunk *chunk, byte_view *views, size_t count, error_report *error)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += views[i].size;
    if (reserve(chunk, total, error) < 0)
        return -1;
    uint8_t *place = chunk->heap->bytes + chunk->heap->used;
    chunk->heap->used += total;
    for (size_t i = 0; i < count; i++) {
        if (views[i].size > 0)
            memcpy(place, views[i].data, views[i].size);
        views[i].data = place;
        place += views[i].size;
    }
    return 0;
}

void chunk_free_values(cached_chunk *chunk)
{
    while (chunk->heap) {
        struct heap_block *block = chunk->heap;
        chunk->heap = block->next;
        buffer_free(&block->adopted);
        free(block);
    }
    chunk->heap_bytes = 0;
}
