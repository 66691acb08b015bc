/* Reads from an uncompressed local chunk only those elements of variable size that a task needs, by
 * hopping from the size of each element to that of the next. */
#include "storage/gather/copy/copy.h"
#include "storage/gather/read/read.h"

#include <string.h>

enum {
    NEAR = 2 << 10, /* bytes; after so short a hop, the next sizes are read too */
    WINDOW_BYTES = 32 << 10,
    SHARE_BYTES = 16 << 20, /* of a chunk, that are in memory at once */
};

typedef struct picker {
    kv_reader *reader;
    byte_view *views;
    size_t views_per_element;
    size_t view_count;   /* up to the last one wanted */
    uint64_t last;       /* where the last read began */
    uint64_t near_since; /* the window grows with the run of short hops */
    uint8_t *window;
    uint64_t window_start;
    uint64_t window_end;
} picker;

static int mark_span(void *context, const element_span *span)
{
    picker *work = context;
    for (uint64_t i = 0; i < span->count; i++) {
        size_t first = side_offset(&span->chunk, i) * work->views_per_element;
        for (size_t view = first; view < first + work->views_per_element; view++)
            work->views[view].size = 1;
        work->view_count = greater(work->view_count, first + work->views_per_element);
    }
    return 0;
}

static int read_bytes(void *context, uint64_t offset, void *bytes, size_t size, error_report *error)
{
    picker *work = context;
    bool is_near = work->last > 0 && offset - work->last + size < NEAR;
    work->last = offset;
    work->near_since = is_near ? work->near_since : offset;
    if (offset + size > work->window_end) {
        if (!is_near)
            return kv_reader_read(work->reader, offset, &(kv_destination){bytes, size}, 1, error);
        uint64_t wanted = lesser(size + (offset - work->near_since), WINDOW_BYTES);
        kv_destination window = {work->window, lesser(wanted, work->reader->size - offset)};
        if (kv_reader_read(work->reader, offset, &window, 1, error) < 0)
            return -1;
        work->window_start = offset;
        work->window_end = offset + window.size;
    }
    memcpy(bytes, work->window + (offset - work->window_start), size);
    return 0;
}

static kv_status pick_share(const fetch_job *fetch, const chunk_task *share, kv_reader *reader,
                            workspace *space, error_report *error)
{
    const gather_array *array = fetch->object->array;
    picker work = {.reader = reader,
                   .views = memset(space->decoded.data, 0, array->chunk_bytes),
                   .views_per_element = array->element_size / sizeof(byte_view),
                   .window = space->sorted.data};
    plan_walk(fetch->plan, share, mark_span, &work);
    encoded_source source = {reader->size, read_bytes, &work};
    if (chain_pick(array->metadata->chain, &source, work.views, work.view_count, &space->stored,
                   error) < 0 ||
        kv_reader_confirm(reader, error) != KV_OK)
        return KV_CONFLICT;
    return copy_to_memory(fetch->plan, share, space->decoded.data, error) < 0 ? KV_FAILED : KV_OK;
}

static kv_status pick_all(fetch_job *fetch, workspace *space, error_report *error)
{
    const gather_array *array = fetch->object->array;
    kv_reader reader;
    if (workspace_reserve(&space->decoded, array->chunk_bytes, error) < 0 ||
        workspace_reserve(&space->sorted, WINDOW_BYTES, error) < 0 ||
        kv_reader_open(array->store, fetch->request.key, &reader, error) != KV_OK)
        return KV_CONFLICT;
    chunk_task share = fetch->tasks[0];
    unsigned shares = (unsigned)lesser(reader.size / SHARE_BYTES + 1, share.element_count);
    share.parts = shares > 1 ? shares : 0;
    kv_status status = KV_OK;
    for (; share.part < shares && status == KV_OK; share.part++)
        status = pick_share(fetch, &share, &reader, space, error);
    fetch->seen_size = reader.size;
    fetch->bytes_read = reader.bytes_read;
    kv_reader_close(&reader);
    return status;
}

bool pick_is_possible(const gather_array *array)
{
    return array->variable && array->capabilities.has_readers && !array->metadata->shard &&
           chain_can_pick(array->metadata->chain);
}

kv_status pick_read(fetch_job *fetch, error_report *error)
{
    workspace *space = workspace_take();
    kv_status status = space ? pick_all(fetch, space, error) : KV_CONFLICT;
    workspace_give_back(space);
    return status;
}
