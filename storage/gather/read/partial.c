/* Reads from an uncompressed chunk only the bytes that a task needs. Long rows go from the file
 * straight to their places. All else passes through a bounce buffer, small enough to stay in the
 * processor's cache. */
#include "storage/gather/copy/copy.h"
#include "storage/gather/read/fetch.h"

#include <string.h>

enum {
    BOUNCE_BYTES = 128 << 10,
    SMALL_CHUNK = 32 << 10,
    WHOLE_CHUNK = 256 << 10,
    CACHE_LINE = 64,
    CALL_BYTES = 8 << 10, /* the cost of a read, with its planning */
    WIDEST_GAP = 5 << 10, /* bytes that the kernel copies in the time of one more call */
    DIRECT_ROW = 512,     /* the fewest bytes of a row that are read straight to the caller */
    DENSE_LIST = 16,      /* elements for each that is wanted */
    PENDING_SPANS = 256,
    PENDING_ROWS = 512,
};

typedef struct partial_reader {
    copier copy;
    kv_reader *reader;
    uint64_t offset;
    workspace *space;
    size_t size;   /* of an element */
    uint64_t room; /* elements that the bounce buffer holds */
    uint64_t gap;  /* the most unwanted elements that are read to save a system call */
    uint64_t cost;
    uint64_t last_end; /* of the last span, if that was a row */

    uint64_t first; /* the elements that the pending spans cover */
    uint64_t end;
    size_t span_count;
    element_span spans[PENDING_SPANS];

    uint64_t rows_first; /* the consecutive elements that the pending rows take */
    uint64_t rows_end;
    size_t row_count;
    kv_destination rows[PENDING_ROWS];
} partial_reader;

static int read_elements(partial_reader *work, uint64_t first, uint64_t end,
                         const kv_destination *into, size_t count)
{
    work->cost += (end - first) * work->size + CALL_BYTES;
    return kv_reader_read(work->reader, work->offset + first * work->size, into, count,
                          work->copy.error);
}

static int flush_rows(partial_reader *work)
{
    size_t count = work->row_count;
    work->row_count = 0;
    return count ? read_elements(work, work->rows_first, work->rows_end, work->rows, count) : 0;
}

static int add_row(partial_reader *work, const element_span *span)
{
    uint64_t first = span->chunk.at;
    if (work->row_count == 0 || work->row_count == PENDING_ROWS || first != work->rows_end) {
        if (flush_rows(work) < 0)
            return -1;
        work->rows_first = first;
    }
    work->rows[work->row_count++] =
        (kv_destination){copier_memory_side(&work->copy, span).data, span->count * work->size};
    work->rows_end = first + span->count;
    return 0;
}

/* Points the copier at a place for the elements from `first` on. The kernel copies fastest between
 * like places in their cache lines, and a large object starts a line of its file. */
static uint8_t *bounce_for(partial_reader *work, uint64_t first)
{
    uint8_t *room = work->space->stored.data;
    work->copy.origin = first;
    work->copy.elements = room + (work->offset + first * work->size - (uintptr_t)room) % CACHE_LINE;
    return work->copy.elements;
}

static int flush_spans(partial_reader *work)
{
    size_t count = work->span_count;
    if (count == 0)
        return 0;
    work->span_count = 0;
    kv_destination bounce = {bounce_for(work, work->first), (work->end - work->first) * work->size};
    if (read_elements(work, work->first, work->end, &bounce, 1) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (copier_visit(&work->copy, &work->spans[i]) < 0)
            return -1;
    return 0;
}

static bool is_near(const partial_reader *work, uint64_t first, uint64_t end, uint64_t other_first,
                    uint64_t other_end)
{
    return other_first <= end + work->gap && first <= other_end + work->gap &&
           greater(end, other_end) - lesser(first, other_first) <= work->room;
}

/* Takes a span that lies between `first` and `end`, which fit the bounce buffer. */
static int add_span(partial_reader *work, const element_span *span, uint64_t first, uint64_t end)
{
    if (work->span_count > 0 && work->span_count < PENDING_SPANS &&
        is_near(work, work->first, work->end, first, end)) {
        first = lesser(first, work->first);
        end = greater(end, work->end);
    } else if (flush_spans(work) < 0) {
        return -1;
    }
    work->first = first;
    work->end = end;
    work->spans[work->span_count++] = *span;
    return 0;
}

static int add_even(partial_reader *work, const element_span *span)
{
    uint64_t step = span->chunk.step;
    uint64_t most = step > work->gap ? 1 : (work->room - 1) / step + 1;
    for (uint64_t done = 0; done < span->count; done += most) {
        element_span part = span_part(span, done, lesser(most, span->count - done));
        if (add_span(work, &part, part.chunk.at, part.chunk.at + (part.count - 1) * step + 1) < 0)
            return -1;
    }
    return 0;
}

/* Cuts a list, in any order, wherever the next element is far from those before it. */
static int add_listed(partial_reader *work, const element_span *span)
{
    for (uint64_t done = 0, next = 0; done < span->count; done = next) {
        uint64_t first = side_offset(&span->chunk, done);
        uint64_t end = first + 1;
        for (next = done + 1; next < span->count; next++) {
            uint64_t at = side_offset(&span->chunk, next);
            if (!is_near(work, first, end, at, at + 1))
                break;
            first = lesser(first, at);
            end = greater(end, at + 1);
        }
        element_span part = span_part(span, done, next - done);
        if (add_span(work, &part, first, end) < 0)
            return -1;
    }
    return 0;
}

static int add_ascending(partial_reader *work, const element_span *span)
{
    uint64_t first = side_offset(&span->chunk, 0);
    uint64_t end = side_offset(&span->chunk, span->count - 1) + 1;
    /* A sparse list may be clusters with long gaps between them. */
    uint64_t spacing = span->chunk.index ? lesser(work->gap, DENSE_LIST) : work->gap;
    if (end - first <= lesser(work->room, span->count * spacing))
        return add_span(work, span, first, end);
    return span->chunk.index ? add_listed(work, span) : add_even(work, span);
}

/* Puts points in bins of 2^shift elements, and gives where each bin ends. */
static uint32_t *sort_points(const partial_reader *work, element_span *span, unsigned shift,
                             size_t bins)
{
    size_t count = span->count;
    byte_buffer *sorted = &work->space->sorted;
    if (workspace_reserve(sorted, (2 * count + bins + 1) * sizeof(uint32_t), work->copy.error) < 0)
        return NULL;
    const uint32_t *given = span->chunk.index;
    const uint32_t *given_ordinals = span->memory.index;
    uint32_t *within = (uint32_t *)sorted->data;
    uint32_t *ordinals = within + count;
    uint32_t *places = memset(ordinals + count, 0, (bins + 1) * sizeof *places);
    for (size_t i = 0; i < count; i++)
        places[((uint64_t)given[i] >> shift) + 1]++;
    for (size_t bin = 1; bin < bins; bin++)
        places[bin] += places[bin - 1];
    for (size_t i = 0; i < count; i++) {
        uint32_t place = places[(uint64_t)given[i] >> shift]++;
        within[place] = given[i];
        ordinals[place] = given_ordinals[i];
    }
    span->chunk.index = within;
    span->memory.index = ordinals;
    return places;
}

/* Dense points go in bins the size of the bounce buffer, and each bin is read whole. Sparse ones
 * get bins that are small enough to tell which points are near each other. */
static int add_scattered(partial_reader *work, element_span span)
{
    uint64_t elements = work->copy.plan->array->chunk_elements;
    bool dense = span.count * work->gap >= 2 * elements;
    unsigned shift = 0;
    while (dense ? (UINT64_C(2) << shift) <= work->room
                 : (elements >> shift) > 2 * span.count || (UINT64_C(4) << shift) <= work->gap)
        shift++;
    size_t bins = ((elements - 1) >> shift) + 1;
    const uint32_t *ends = sort_points(work, &span, shift, bins);
    if (!ends)
        return -1;
    if (!dense)
        return add_listed(work, &span);
    for (size_t bin = 0, first = 0; bin < bins; first = ends[bin++]) {
        element_span part = span_part(&span, first, ends[bin] - first);
        if (part.count > 0 &&
            add_span(work, &part, bin << shift, lesser(elements, (bin + 1) << shift)) < 0)
            return -1;
    }
    return 0;
}

static int visit(void *context, const element_span *span)
{
    partial_reader *work = context;
    if (span->scattered)
        return add_scattered(work, *span);
    /* A row that follows a short gap is cheaper by way of the bounce buffer. */
    uint64_t bytes = span->count * work->size;
    bool follows = work->last_end == span->chunk.at;
    work->last_end = span->chunk.at + span->count;
    if (work->copy.plan->same_bytes && bytes >= (follows ? DIRECT_ROW : CALL_BYTES) &&
        span_is_row(span))
        return add_row(work, span);
    return add_ascending(work, span);
}

/* A small chunk of which much is wanted is read in one call, which lets the store check it, and
 * needs no list of its spans. */
static int read_whole(partial_reader *work, const chunk_task *task)
{
    const transfer_plan *plan = work->copy.plan;
    uint64_t count = plan->array->chunk_elements;
    uint8_t *place = plan_chunk_in_buffer(plan, task);
    kv_destination into = {place ? place : bounce_for(work, 0), count * work->size};
    if (read_elements(work, 0, count, &into, 1) < 0)
        return -1;
    return place ? 0 : plan_walk(plan, task, copier_visit, &work->copy);
}

static int read_spans(partial_reader *work, const chunk_task *task)
{
    if (plan_walk(work->copy.plan, task, visit, work) < 0 || flush_rows(work) < 0)
        return -1;
    return flush_spans(work);
}

int partial_read(const transfer_plan *plan, const chunk_task *task, kv_reader *reader,
                 uint64_t offset, workspace *space, uint64_t *waste, error_report *error)
{
    partial_reader work;
    work.size = plan->array->element_size;
    work.room = greater(BOUNCE_BYTES / work.size, 1);
    work.gap = greater(WIDEST_GAP / work.size, 1);
    size_t bytes = plan->array->chunk_bytes;
    bool is_dense = bytes <= SMALL_CHUNK ? task->element_count >= plan->array->chunk_elements / 2
                                         : bytes <= WHOLE_CHUNK && plan_is_whole(plan, task);
    if (workspace_reserve(&space->stored, greater(work.room * work.size, WHOLE_CHUNK) + CACHE_LINE,
                          error) < 0)
        return -1;
    work.copy = (copier){.plan = plan, .elements = space->stored.data, .error = error};
    work.reader = reader;
    work.offset = offset;
    work.space = space;
    work.cost = work.last_end = work.rows_end = 0;
    work.span_count = work.row_count = 0;

    int status = is_dense ? read_whole(&work, task) : read_spans(&work, task);
    uint64_t useful = task->element_count * work.size / greater(task->parts, 1);
    *waste = work.cost - lesser(work.cost, useful);
    return copier_finish(&work.copy, status);
}
