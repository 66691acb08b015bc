/* Waiting writes, packed for another process as a sequence of runs of written bytes. A run is a
 * head, and then the bytes or, for each variable-size element, a uint64_t size and its bytes. */
#include "storage/gather/cache/mask.h"
#include "storage/gather/write/write_back.h"

#include <string.h>

typedef struct run_head {
    uint32_t slot;
    uint32_t first; /* bytes of the decoded chunk */
    uint32_t last;
} run_head;

static int pack_run(const cached_chunk *chunk, size_t first, size_t end, byte_buffer *packed,
                    error_report *error)
{
    run_head head = {(uint32_t)chunk->slot, (uint32_t)first, (uint32_t)(end - 1)};
    if (buffer_append(packed, &head, sizeof head, error) < 0)
        return -1;
    if (!chunk->object->array->variable)
        return buffer_append(packed, chunk->data + first, end - first, error);
    for (size_t at = first; at < end; at += sizeof(byte_view)) {
        const byte_view *value = (const byte_view *)(chunk->data + at);
        uint64_t size = value->size;
        if (buffer_append(packed, &size, sizeof size, error) < 0 ||
            buffer_append(packed, value->data, size, error) < 0)
            return -1;
    }
    return 0;
}

static int pack_chunk(const cached_chunk *chunk, byte_buffer *packed, error_report *error)
{
    size_t size = chunk->object->array->chunk_bytes;
    if (chunk->complete)
        return pack_run(chunk, 0, size, packed, error);
    for (size_t first = 0, end = 0; (first = mask_find_written(chunk->mask, end, size)) < size;) {
        end = mask_find_gap(chunk->mask, first, size);
        if (pack_run(chunk, first, end, packed, error) < 0)
            return -1;
    }
    return 0;
}

static int pack_object(cached_object *object, byte_buffer *packed, error_report *error)
{
    for (size_t slot = 0; slot < object->array->slot_count; slot++) {
        cached_chunk *chunk = object->chunks[slot];
        if (!chunk || !chunk->dirty)
            continue;
        if (!cache_claim(object, slot, error))
            return -1;
        int status = pack_chunk(chunk, packed, error);
        cache_unpin(chunk, true);
        if (status < 0)
            return -1;
    }
    return 0;
}

static bool has_fields(const cached_object *object)
{
    for (size_t slot = 0; slot < object->array->slot_count; slot++)
        if (object->chunks[slot] && object->chunks[slot]->fields)
            return true;
    return false;
}

int gather_export(gather_array *array, const uint64_t *object_position, byte_buffer *packed,
                  error_report *error)
{
    cache_enter();
    cached_object *object = cache_hold(array, object_position, error);
    if (!object)
        return -1;
    cache_drain_object(object);
    int status =
        has_fields(object) ? write_back_now(object, error) : pack_object(object, packed, error);
    if (status == 0)
        cache_discard(object);
    cache_release(object);
    return status;
}

static int take(byte_view *packed, uint64_t size, byte_view *taken, error_report *error)
{
    if (size > packed->size)
        return error_set(error, ERROR_INVALID, "another process's writes arrived garbled");
    *taken = (byte_view){packed->data, size};
    *packed = (byte_view){packed->data + size, packed->size - size};
    return 0;
}

static int unpack_value(cached_chunk *chunk, size_t at, byte_view *packed, error_report *error)
{
    uint64_t size = 0;
    byte_view value;
    if (take(packed, sizeof size, &value, error) < 0)
        return -1;
    memcpy(&size, value.data, sizeof size);
    if (take(packed, size, &value, error) < 0 || chunk_adopt_values(chunk, &value, 1, error) < 0)
        return -1;
    memcpy(chunk->data + at, &value, sizeof value);
    return 0;
}

static int unpack_run(cached_chunk *chunk, run_head head, byte_view *packed, error_report *error)
{
    size_t size = (size_t)head.last - head.first + 1;
    if (chunk->object->array->variable) {
        for (size_t at = 0; at < size; at += sizeof(byte_view))
            if (unpack_value(chunk, head.first + at, packed, error) < 0)
                return -1;
    } else {
        byte_view bytes;
        if (take(packed, size, &bytes, error) < 0)
            return -1;
        memcpy(chunk->data + head.first, bytes.data, size);
    }
    if (chunk->mask)
        mask_set(chunk->mask, head.first, size);
    return 0;
}

static int take_head(const gather_array *array, byte_view *packed, run_head *head,
                     error_report *error)
{
    byte_view bytes;
    if (take(packed, sizeof *head, &bytes, error) < 0)
        return -1;
    memcpy(head, bytes.data, sizeof *head);
    size_t unit = array->variable ? sizeof(byte_view) : 1;
    if (head->slot >= array->slot_count || head->first > head->last ||
        head->last >= array->chunk_bytes || head->first % unit || head->last % unit != unit - 1)
        return error_set(error, ERROR_INVALID, "another process's writes arrived garbled");
    return 0;
}

/* Takes a run whose head has been read, and those that follow it for the same chunk. */
static int unpack_runs(cached_chunk *chunk, run_head head, byte_view *packed, error_report *error)
{
    for (byte_view rest = *packed; head.slot == chunk->slot;) {
        if (unpack_run(chunk, head, &rest, error) < 0)
            return -1;
        *packed = rest;
        if (rest.size == 0)
            break;
        if (take_head(chunk->object->array, &rest, &head, error) < 0)
            return -1;
    }
    return 0;
}

static int unpack_object(cached_object *object, byte_view packed, error_report *error)
{
    while (packed.size > 0) {
        run_head head;
        cached_write write = {0};
        if (take_head(object->array, &packed, &head, error) < 0 ||
            cached_write_begin(&write, object, head.slot, error) < 0 ||
            cached_write_end(&write, unpack_runs(write.chunk, head, &packed, error), error) < 0)
            return -1;
    }
    return 0;
}

int gather_import(gather_array *array, const uint64_t *object_position, byte_view packed,
                  error_report *error)
{
    cache_enter();
    cached_object *object = cache_hold(array, object_position, error);
    if (!object)
        return -1;
    int status = unpack_object(object, packed, error);
    cache_release(object);
    return status;
}
