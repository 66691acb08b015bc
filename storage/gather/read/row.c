/* The smallest reads, for which a plan would cost several times the copy. A row here is any box
 * whose elements are consecutive in one chunk, and in the caller's buffer. */
#include "common/stats.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/read/read.h"

#include <string.h>

enum {
    SHORT_KEY = 1024,
    DIRECT_BYTES = 1 << 20, /* more is worth sharing between threads */
};

typedef struct chunk_row {
    uint64_t position[MAX_RANK];
    uint64_t offset; /* in bytes, in the chunk */
    kv_destination into;
} chunk_row;

static bool is_interval(const selection_axis *axis)
{
    return !axis->index && axis->stride == 1 && axis->block == 1;
}

static bool find_in_chunk(const gather_array *array, const selection *file, chunk_row *row)
{
    uint64_t offset = 0;
    uint64_t reach = 1;
    for (unsigned d = 0; d < array->rank; d++) {
        const selection_axis *selected = &file->axes[d];
        const array_axis *axis = &array->axes[d];
        row->position[d] = selected->start < axis->chunk ? 0 : selected->start / axis->chunk;
        uint64_t within = selected->start - row->position[d] * axis->chunk;
        if (!is_interval(selected) || selected->count > axis->chunk - within)
            return false;
        offset += within * axis->chunk_step;
        reach += (selected->count - 1) * axis->chunk_step;
    }
    row->offset = offset * array->element_size;
    return reach == file->element_count;
}

static bool find_in_memory(const selection *memory, uint64_t *offset)
{
    uint64_t last = 0;
    for (unsigned d = 0; d < memory->rank; d++) {
        const selection_axis *selected = &memory->axes[d];
        if (!is_interval(selected))
            return false;
        *offset = *offset * memory->extent[d] + selected->start;
        last = last * memory->extent[d] + selected->count - 1;
    }
    return last + 1 == memory->element_count;
}

static bool find_row(const gather_transfer *transfer, chunk_row *row)
{
    const gather_array *array = transfer->array;
    const element_map *map = transfer->map;
    const selection *file = transfer->file;
    const selection *memory = transfer->memory;
    size_t size = array->element_size;
    uint64_t place = 0;
    if (map->converter || map->step_count > 0 || map->memory_size != size || array->variable ||
        file->form != SELECTION_PRODUCT || file->rank != array->rank || file->element_count == 0 ||
        (memory && (memory->form != SELECTION_PRODUCT || !find_in_memory(memory, &place))))
        return false;
    row->into =
        (kv_destination){(uint8_t *)transfer->buffer + place * size, file->element_count * size};
    return find_in_chunk(array, file, row);
}

static bool copy_cached(gather_array *array, cached_chunk *chunk, const chunk_row *row)
{
    /* Reading a prefetched chunk must prefetch the next ones, which only a planned read does. */
    if (row->into.size > INLINE_COPY || chunk->loading || chunk->evict_after_read ||
        !chunk->valid || !chunk->data)
        return false;
    memcpy(row->into.data, chunk->data + row->offset, row->into.size);
    cache_touch(chunk);
    admission_note_hit(array);
    stats_add(STATS_CACHE_HITS, 1);
    return true;
}

/* Whatever is unusual, a failure too, is left for a planned read to meet again. */
static bool read_stored(const gather_transfer *transfer, const chunk_row *row)
{
    gather_array *array = transfer->array;
    if (!admission_is_shuffled(array) || !array->capabilities.has_readers ||
        array->metadata->shard || array->jobs > 0 || row->into.size > DIRECT_BYTES ||
        array_key_size(array) > SHORT_KEY)
        return false;
    char key[SHORT_KEY];
    kv_reader reader;
    error_report ignored;
    array_key(array, row->position, key);
    if (kv_reader_open(array->store, key, &reader, &ignored) != KV_OK)
        return false;
    bool is_read = reader.size == array->chunk_bytes &&
                   kv_reader_read(&reader, row->offset, &row->into, 1, &ignored) == 0 &&
                   kv_reader_confirm(&reader, &ignored) == KV_OK;
    kv_reader_close(&reader);
    if (!is_read)
        return false;
    array->guard.has_fetched = true;
    if (array->profile) {
        profile_note_moved(array, false, row->into.size);
        profile_note_visit(array, false, row->position, 0, VISIT_PART);
    }
    admission_pass(transfer, row->position);
    stats_add(STATS_CACHE_MISSES, 1);
    return true;
}

bool read_row(const gather_transfer *transfer)
{
    chunk_row row;
    if (!find_row(transfer, &row))
        return false;
    cached_chunk *chunk = cache_find(transfer->array, row.position);
    return chunk ? copy_cached(transfer->array, chunk, &row) : read_stored(transfer, &row);
}
