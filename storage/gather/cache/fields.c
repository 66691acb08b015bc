#include "storage/gather/cache/fields.h"

#include "storage/gather/cache/mask.h"

#include <stdlib.h>

int fields_begin(cached_chunk *chunk, error_report *error)
{
    const gather_array *array = chunk->object->array;
    if (!chunk->fields && !(chunk->fields = calloc(array->chunk_elements, array->fields.set_size)))
        return error_no_memory(error);
    return 0;
}

void fields_add(cached_chunk *chunk, size_t element, const uint8_t *fields)
{
    size_t size = chunk->object->array->fields.set_size;
    for (size_t i = 0; i < size; i++)
        chunk->fields[element * size + i] |= fields[i];
}

const uint8_t *fields_of(const cached_chunk *chunk, size_t element)
{
    size_t size = chunk->object->array->fields.set_size, at = element * sizeof(byte_view);
    if (!chunk->fields || mask_find_written(chunk->mask, at, at + 1) == at)
        return NULL;
    for (size_t i = 0; i < size; i++)
        if (chunk->fields[element * size + i])
            return chunk->fields + element * size;
    return NULL;
}

int fields_apply(cached_chunk *chunk, uint8_t *elements, error_report *error)
{
    int status = -1;
    const gather_array *array = chunk->object->array;
    const byte_view *written = (const byte_view *)chunk->data;
    byte_view *stored = (byte_view *)elements;
    byte_buffer merged = {0};
    for (size_t i = 0; chunk->fields && i < array->chunk_elements; i++) {
        const uint8_t *fields = fields_of(chunk, i);
        if (!fields)
            continue;
        merged.size = 0;
        if (array->fields.merge(array->fields.type, fields, written[i], stored[i], &merged, error) <
            0)
            goto done;
        stored[i] = buffer_view(&merged);
        if (chunk_adopt_values(chunk, &stored[i], 1, error) < 0)
            goto done;
    }
    status = 0;
done:
    buffer_free(&merged);
    return status;
}
