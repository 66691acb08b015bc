/* The parts of a put, for a job that has every byte of its object. Runs on any thread. */
#include "storage/gather/write/rewrite.h"

enum {
    SHORTEST_ROW = 2 << 10, /* bytes of a row that is put straight from the caller */
    LARGE_VALUES = 8 << 20, /* bytes of a chunk */
};

typedef struct row_list {
    const transfer_plan *plan;
    byte_buffer *views;
    uint64_t next;
    error_report *error;
} row_list;

static int add_row(void *context, const element_span *span)
{
    row_list *rows = context;
    size_t size = rows->plan->array->element_size;
    if (span->count * size < SHORTEST_ROW || !side_is_contiguous(&span->chunk, span->count) ||
        !side_is_contiguous(&span->memory, span->count) ||
        side_offset(&span->chunk, 0) != rows->next)
        return 1;
    const uint8_t *buffer = rows->plan->transfer->buffer;
    byte_view row = {buffer + side_offset(&span->memory, 0) * size, span->count * size};
    rows->next += span->count;
    return buffer_append(rows->views, &row, sizeof row, rows->error);
}

/* An uncompressed chunk with long rows is put straight from the caller's buffer. */
static bool put_rows(write_job *job)
{
    const gather_array *array = job->object->array;
    row_list rows = {job->plan, &job->built, 0, &job->request.error};
    if (!job->plan || !job->plan->same_bytes || !array->raw || array->metadata->shard)
        return false;
    bool listed = plan_walk(job->plan, job->tasks, add_row, &rows) == 0;
    job->request.parts = (const byte_view *)job->built.data;
    job->request.part_count = job->built.size / sizeof(byte_view);
    for (size_t i = 0; listed && i < job->request.part_count; i++)
        array_check_bools(job->object->array, job->request.parts[i]);
    job->built.size = 0;
    return listed;
}

bool rewrite_has_large_values(const write_job *job)
{
    const gather_array *array = job->object->array;
    const cached_chunk *chunk = job->count == 1 ? job->tasks[0].chunk : NULL;
    return chunk && chunk->heap_bytes >= LARGE_VALUES &&
           chunk->heap_bytes / (array->chunk_bytes / sizeof(byte_view)) >= SHORTEST_ROW &&
           !chunk->fields && !array->metadata->shard && chain_can_pick(array->metadata->chain);
}

bool rewrite_values(write_job *job, workspace *space)
{
    const gather_array *array = job->object->array;
    const cached_chunk *chunk = job->tasks[0].chunk;
    uint8_t *elements = chunk->data;
    if (!chunk->complete) {
        if (workspace_reserve(&space->decoded, array->chunk_bytes, ERROR_IGNORED) < 0)
            return false;
        elements = space->decoded.data;
        array_fill(array, elements, array->chunk_elements);
        rewrite_apply_waiting(chunk, elements);
    }
    bool is_listed = chain_list_parts(array->metadata->chain, (const byte_view *)elements,
                                      &job->built, &job->request.part_count);
    job->request.parts = (const byte_view *)job->built.data;
    return is_listed;
}

int rewrite_for_put(write_job *job, workspace *space, error_report *error)
{
    if (put_rows(job) || (rewrite_has_large_values(job) && rewrite_values(job, space)))
        return 0;
    if (!space)
        return error_no_memory(error);
    byte_buffer *built =
        job->object->array->capabilities.is_asynchronous ? &job->built : &space->stored;
    built->size = 0;
    job->request.parts = &job->body;
    job->request.part_count = 1;
    return rewrite_object(job, NULL, built, space, &job->body, error) == KV_CHANGE_FAILED ? -1 : 0;
}

bool rewrite_body_is_cached(const write_job *job)
{
    const cached_chunk *chunk = job->tasks[0].chunk;
    return chunk && (job->body.data == chunk->data || job->body.data == chunk->encoded.data);
}
