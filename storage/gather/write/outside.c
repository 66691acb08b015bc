/* Looks at the values that an object holds outside the saved shape. Runs on any thread. */
#include "storage/gather/cache/fields.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/write/rewrite.h"

#include <stdlib.h>
#include <string.h>

typedef struct comparison {
    const gather_array *array;
    const uint8_t *stored;
    const uint8_t *changed; /* the chunk after the write */
    const cached_chunk *written;
} comparison;

static bool are_equal(const gather_array *array, const uint8_t *a, const uint8_t *b)
{
    if (!array->variable)
        return memcmp(a, b, array->element_size) == 0;
    const byte_view *first = (const void *)a, *second = (const void *)b;
    for (size_t i = 0; i < array->element_size / sizeof(byte_view); i++)
        if (!views_equal(first[i], second[i]))
            return false;
    return true;
}

static bool holds_values(void *context, size_t first, size_t count)
{
    const comparison *work = context;
    const gather_array *array = work->array;
    size_t size = array->element_size;
    const uint8_t *run = work->stored + first * size;
    if (!array->variable)
        return !are_equal(array, run, array->fill) ||
               memcmp(run, run + size, (count - 1) * size) != 0;
    for (size_t i = 0; i < count; i++)
        if (!are_equal(array, run + i * size, array->fill))
            return true;
    return false;
}

bool rewrite_holds_values(const gather_array *array, const uint8_t *elements, const uint64_t *kept)
{
    return array_visit_outside(array, kept, holds_values,
                               &(comparison){array, elements, NULL, NULL});
}

/* After a failure it counts as true. */
static bool holds_fields(const gather_array *array, const uint8_t *fields, byte_view stored)
{
    const element_fields *all = &array->fields;
    const byte_view *fill = (const void *)array->fill;
    byte_buffer with = {0}, without = {0};
    bool holds = all->merge(all->type, fields, stored, *fill, &with, ERROR_IGNORED) < 0 ||
                 all->merge(all->type, fields, *fill, *fill, &without, ERROR_IGNORED) < 0 ||
                 !views_equal(buffer_view(&with), buffer_view(&without));
    buffer_free(&with);
    buffer_free(&without);
    return holds;
}

/* Two writers may fill different fields of one record. */
static bool replaces_value(const comparison *work, size_t offset)
{
    const gather_array *array = work->array;
    const uint8_t *stored = work->stored + offset;
    if (are_equal(array, stored, work->changed + offset) || are_equal(array, stored, array->fill))
        return false;
    const uint8_t *mask = work->written ? work->written->mask : NULL;
    const uint8_t *fields = mask ? fields_of(work->written, offset / array->element_size) : NULL;
    if (fields)
        return holds_fields(array, fields, *(const byte_view *)stored);
    if (!mask || array->variable)
        return true;
    for (size_t at = 0; at < array->element_size; at++)
        if (stored[at] != array->fill[at] &&
            mask_find_written(mask, offset + at, offset + at + 1) == offset + at)
            return true;
    return false;
}

static bool replaces_values(void *context, size_t first, size_t count)
{
    const comparison *work = context;
    for (size_t i = first; i < first + count; i++)
        if (replaces_value(work, i * work->array->element_size))
            return true;
    return false;
}

bool rewrite_replaces_values(const gather_array *array, const uint8_t *stored,
                             const uint8_t *changed, const cached_chunk *written,
                             const uint64_t *kept)
{
    return array_visit_outside(array, kept, replaces_values,
                               &(comparison){array, stored, changed, written});
}

/* A chunk that cannot be decoded is left for the rewrite to report, or to replace. */
static bool chunk_has_values(const write_job *job, size_t slot, byte_view chunk, workspace *space,
                             error_report *error)
{
    const gather_array *array = job->object->array;
    uint64_t kept[MAX_RANK];
    uint64_t kept_count = array_clip_chunk(array, job->object->position, slot,
                                           job->shape ? job->shape : job->saved, kept);
    if (!chunk.data || kept_count == array->chunk_elements)
        return false;
    if (kept_count == 0)
        return true;
    if (array->raw)
        return chunk.size == array->chunk_bytes && rewrite_holds_values(array, chunk.data, kept);
    if (workspace_reserve(&space->decoded, array->chunk_bytes, error) < 0 ||
        array_decode(array, job->request.key, chunk, space->decoded.data, &space->decoding, error) <
            0)
        return error->kind == ERROR_NO_MEMORY;
    return rewrite_holds_values(array, space->decoded.data, kept);
}

bool rewrite_finds_values(const write_job *job, byte_view current, workspace *space,
                          error_report *error)
{
    const gather_array *array = job->object->array;
    if (!array->metadata->shard)
        return chunk_has_values(job, 0, current, space, error);
    byte_view *chunks = calloc(array->slot_count, sizeof *chunks);
    bool found = !chunks;
    if (chunks && shard_split(array->metadata->shard, current, chunks, error) == 0)
        for (size_t slot = 0; slot < array->slot_count && !found; slot++)
            found = chunk_has_values(job, slot, chunks[slot], space, error);
    free(chunks);
    return found;
}
