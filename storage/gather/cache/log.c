#include "storage/gather/cache/log.h"

#include "storage/gather/kernel/kernel.h"

/* It is followed by the index, if any, and then by the elements. */
typedef struct log_record {
    uint64_t at;
    uint32_t step;
    uint32_t count : 31;
    uint32_t has_index : 1;
} log_record;

static size_t aligned(size_t size)
{
    return divide_up(size, sizeof(uint64_t)) * sizeof(uint64_t);
}

static size_t head_size(const log_record *record)
{
    return sizeof *record + (record->has_index ? aligned(record->count * sizeof(uint32_t)) : 0);
}

static size_t record_size(const cached_chunk *chunk, const log_record *record)
{
    return head_size(record) + aligned(record->count * chunk->object->array->element_size);
}

uint8_t *log_add(cached_chunk *chunk, const element_span *span, error_report *error)
{
    byte_buffer *log = &chunk->log;
    log_record record = {span->chunk.at, (uint32_t)span->chunk.step, (uint32_t)span->count,
                         span->chunk.index != NULL};
    size_t size = record_size(chunk, &record);
    if (buffer_reserve(log, log->size + size, error) < 0)
        return NULL;
    uint8_t *place = memcpy(log->data + log->size, &record, sizeof record);
    if (span->chunk.index)
        memcpy(place + sizeof record, span->chunk.index, span->count * sizeof(uint32_t));
    log->size += size;
    return place + head_size(&record);
}

static const log_record *next_record(const cached_chunk *chunk, size_t *cursor, span_side *side)
{
    if (*cursor == chunk->log.size)
        return NULL;
    const log_record *record = (const void *)(chunk->log.data + *cursor);
    *cursor += record_size(chunk, record);
    *side = (span_side){record->at, record->step,
                        record->has_index ? (const uint32_t *)(record + 1) : NULL};
    return record;
}

bool log_visit(const cached_chunk *chunk, run_visitor visit, void *context)
{
    size_t cursor = 0;
    span_side side;
    for (const log_record *record; (record = next_record(chunk, &cursor, &side));) {
        size_t together = side_is_contiguous(&side, record->count) ? record->count : 1;
        for (size_t i = 0; i < record->count; i += together)
            if (visit(context, side_offset(&side, i), together))
                return true;
    }
    return false;
}

void log_apply(const cached_chunk *chunk, uint8_t *elements)
{
    size_t size = chunk->object->array->element_size, cursor = 0;
    span_side side;
    for (const log_record *record; (record = next_record(chunk, &cursor, &side));) {
        kernel_side from = {(uint8_t *)record + head_size(record), size, NULL};
        kernel_side to = {elements + side.at * size, side.step * size, side.index};
        kernel_run(&(kernel_work){KERNEL_COPY, size, record->count, from, to});
    }
}
