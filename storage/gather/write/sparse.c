/* A new, uncompressed chunk whose fill value is zero costs only the pages that were written: the
 * rest are holes. Runs on any thread. */
#include "storage/gather/cache/log.h"
#include "storage/gather/cache/mask.h"
#include "storage/gather/write/rewrite.h"

#include <stdlib.h>

enum {
    PAGE = 4 << 10,
    SHORTEST_HOLE = 8,          /* in pages; a shorter one is not worth a further write */
    SMALLEST_CHUNK = 128 << 10, /* in bytes */
};

/* A page here is made of whole elements. */
typedef struct page_set {
    size_t page_elements;
    size_t count;
    bool *is_written;
} page_set;

static bool mark_run(void *context, size_t first, size_t count)
{
    const page_set *pages = context;
    size_t start = first / pages->page_elements;
    memset(pages->is_written + start, true, (first + count - 1) / pages->page_elements - start + 1);
    return false;
}

static void mark_written(const cached_chunk *chunk, page_set *pages)
{
    const gather_array *array = chunk->object->array;
    size_t size = pages->page_elements * array->element_size;
    log_visit(chunk, mark_run, pages);
    for (size_t page = 0; chunk->mask && page < pages->count; page++) {
        size_t end = lesser((page + 1) * size, array->chunk_bytes);
        pages->is_written[page] |= mask_find_written(chunk->mask, page * size, end) < end;
    }
    pages->is_written[pages->count - 1] = true;
}

/* Lists the parts, and makes those that have bytes zero. */
static int list_parts(const gather_array *array, const page_set *pages, uint8_t *elements,
                      byte_buffer *parts)
{
    size_t size = pages->page_elements * array->element_size;
    for (size_t first = 0, end; first < pages->count; first = end) {
        for (end = first; !pages->is_written[end]; end++)
            continue;
        bool is_hole = end - first >= SHORTEST_HOLE;
        while (!is_hole && end < pages->count && pages->is_written[end])
            end++;
        byte_view part = {NULL, lesser(end * size, array->chunk_bytes) - first * size};
        if (!is_hole)
            part.data = memset(elements + first * size, 0, part.size);
        if (buffer_append(parts, &part, sizeof part, ERROR_IGNORED) < 0)
            return -1;
    }
    return 0;
}

bool rewrite_may_be_sparse(const write_job *job)
{
    const gather_array *array = job->object->array;
    return array->capabilities.has_holes && array->raw && !array->metadata->shard &&
           array->chunk_bytes >= SMALLEST_CHUNK && !array->guard.document.is_parallel &&
           job->count == 1 && job->tasks[0].chunk && !job->tasks[0].chunk->complete &&
           view_is_zero((byte_view){array->fill, array->element_size});
}

bool rewrite_sparse(write_job *job, workspace *space)
{
    gather_array *array = job->object->array;
    const cached_chunk *chunk = job->tasks[0].chunk;
    page_set pages = {.page_elements = divide_up(PAGE, array->element_size)};
    pages.count = divide_up(array->chunk_elements, pages.page_elements);
    if (workspace_reserve(&space->decoded, array->chunk_bytes, ERROR_IGNORED) < 0 ||
        !(pages.is_written = calloc(pages.count, sizeof(bool))))
        return false;
    uint8_t *elements = space->decoded.data;
    mark_written(chunk, &pages);
    int status = list_parts(array, &pages, elements, &job->built);
    free(pages.is_written);
    if (status < 0)
        return false;
    rewrite_apply_waiting(chunk, elements);
    job->request.parts = (const byte_view *)job->built.data;
    job->request.part_count = job->built.size / sizeof(byte_view);
    for (size_t i = 0; i < job->request.part_count; i++)
        if (job->request.parts[i].data)
            array_check_bools(array, job->request.parts[i]);
    return true;
}
