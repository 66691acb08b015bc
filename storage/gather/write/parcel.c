/* Waiting writes, packed for another process. A parcel is a sequence of runs of written bytes:
 * a head, and then the bytes or, for each variable-size element, a uint64_t size and its bytes. */
#include "storage/gather/cache/mask.h"
#include "storage/gather/write/store.h"

#include <string.h>

typedef struct parcel_head {
    uint32_t slot;
    uint32_t first; /* bytes of the decoded chunk */
    uint32_t last;
} parcel_head;

static int pack_run(const cached_chunk *chunk, size_t first, size_t end, byte_buffer *packed,
                    error_report *error)
{
    parcel_head head = {(uint32_t)chunk->slot, (uint32_t)first, (uint32_t)(end - 1)};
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

int gather_export(gather_array *array, const uint64_t *object_position, byte_buffer *packed,
                  error_report *error)
{
    cache_enter();
    cached_object *object = cache_hold(array, object_position);
    if (!object)
        return error_no_memory(error);
    while (object->jobs > 0)
        jobs_step();
    int result = 0;
    for (size_t slot = 0; slot < array->slot_count && result == 0; slot++)
        if (object->chunks[slot] && object->chunks[slot]->dirty)
            result = pack_chunk(object->chunks[slot], packed, error);
    for (size_t slot = 0; slot < array->slot_count && result == 0; slot++) {
        cached_chunk *chunk = object->chunks[slot];
        if (chunk) {
            cache_pin(chunk);
            cache_mark_stored(chunk);
            cache_unpin(chunk, false);
        }
    }
    cache_drop_index(object);
    cache_review(object);
    cache_release(object);
    return result;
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

static int unpack_run(cached_chunk *chunk, parcel_head head, byte_view *packed, error_report *error)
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

static int take_head(const gather_array *array, byte_view *packed, parcel_head *head,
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

/* Takes the runs that follow each other for one chunk. */
static int unpack_chunk(cached_object *object, byte_view *packed, error_report *error)
{
    parcel_head head;
    cached_chunk *chunk = NULL;
    if (take_head(object->array, packed, &head, error) < 0 ||
        store_claim(object, head.slot, false, &chunk, error) < 0)
        return -1;
    int result = cache_begin_write(chunk, false, error);
    if (result == 0) {
        while ((result = unpack_run(chunk, head, packed, error)) == 0 && packed->size > 0) {
            byte_view rest = *packed;
            if ((result = take_head(object->array, &rest, &head, error)) < 0 ||
                head.slot != chunk->slot)
                break;
            *packed = rest;
        }
        cache_end_write(chunk);
    }
    cache_unpin(chunk, true);
    return result;
}

int gather_import(gather_array *array, const uint64_t *object_position, byte_view packed,
                  error_report *error)
{
    cache_enter();
    cached_object *object = cache_hold(array, object_position);
    if (!object)
        return error_no_memory(error);
    int result = 0;
    while (packed.size > 0 && result == 0)
        result = unpack_chunk(object, &packed, error);
    cache_release(object);
    return result;
}
