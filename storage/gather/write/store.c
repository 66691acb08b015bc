#include "storage/gather/write/store.h"

#include "storage/gather/write/rewrite.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEPT_AFTER_STORING = 64 << 10, /* larger chunks of a stream give their memory to the next */
    LARGEST_GUESS = 128 << 20,     /* at the size of a shard, which may be nearly empty */
    SHORTEST_ROW = 2 << 10,        /* that goes to the store from where it lies */
};

void store_fail(store_call *call, const error_report *error)
{
    if (!call || call->failures++ > 0)
        return;
    if (error)
        *call->error = *error;
    else
        error_format(call->error, ERROR_NO_MEMORY, "out of memory");
}

store_job *store_new(store_call *call, cached_object *object, size_t task_count)
{
    size_t size = sizeof(store_job) + task_count * sizeof(chunk_task);
    store_job *store = calloc(1, size + array_key_size(object->array));
    if (!store) {
        store_fail(call, NULL);
        return NULL;
    }
    char *key = (char *)store + size;
    array_key(object->array, object->position, key);
    store->request.key = key;
    store->object = object;
    store->call = call;
    store->count = task_count;
    return store;
}

/* Makes `built` hold the bytes, unless it already does. */
static int keep_bytes(byte_buffer *built, byte_view bytes, error_report *error)
{
    built->size = bytes.data == built->data ? bytes.size : 0;
    return bytes.data == built->data ? 0 : buffer_append(built, bytes.data, bytes.size, error);
}

static kv_verdict change(void *context, const byte_view *current, byte_buffer *replacement,
                         error_report *error)
{
    workspace *space = workspace_take();
    if (!space)
        return error_no_memory(error);
    byte_view result = {0};
    kv_verdict verdict = rewrite_object(context, current, replacement, space, &result, error);
    if (verdict == KV_CHANGE_REPLACE && keep_bytes(replacement, result, error) < 0)
        verdict = KV_CHANGE_FAILED;
    workspace_give_back(space);
    return verdict;
}

typedef struct row_list {
    const transfer_plan *plan;
    byte_buffer *views;
    uint64_t next;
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
    error_report unused;
    rows->next += span->count;
    return buffer_append(rows->views, &row, sizeof row, &unused);
}

/* An uncompressed chunk with long rows is put straight from the caller's buffer. */
static bool put_rows(store_job *store)
{
    const gather_array *array = store->object->array;
    row_list rows = {store->plan, &store->built, 0};
    if (!store->plan || !store->plan->same_bytes || !array->raw || array->metadata->shard)
        return false;
    bool listed = plan_walk(store->plan, store->tasks, add_row, &rows) == 0;
    store->request.parts = (const byte_view *)store->built.data;
    store->request.part_count = store->built.size / sizeof(byte_view);
    store->built.size = 0;
    return listed;
}

static int prepare_put(store_job *store, workspace *space, error_report *error)
{
    if (put_rows(store))
        return 0;
    if (!space)
        return error_no_memory(error);
    /* A local put is over before the workspace goes back. */
    byte_buffer *built = store->object->array->remote ? &store->built : &space->stored;
    built->size = 0;
    if (rewrite_object(store, NULL, built, space, &store->body, error) == KV_CHANGE_FAILED)
        return -1;
    store->request.parts = &store->body;
    store->request.part_count = 1;
    const cached_chunk *chunk = store->tasks[0].chunk;
    if (!store->object->array->remote || (chunk && store->body.data == chunk->data))
        return 0;
    if (keep_bytes(&store->built, store->body, error) < 0)
        return -1;
    store->body = buffer_view(&store->built);
    return 0;
}

static void replied(kv_request *request)
{
    store_job *store = request->context;
    buffer_free(&store->built);
    kv_request_free(request);
    executor_end(&store->job);
}

/* A local update reads the object into memory that is already mapped. */
static void run_update(store_job *store)
{
    const gather_array *array = store->object->array;
    kv_request *request = &store->request;
    workspace *space = array->remote ? NULL : workspace_take();
    const shard_layout *shard = array->metadata->shard;
    size_t full = array->slot_count * array->chunk_bytes + (shard ? shard->index_size : 0);
    size_t expected = array->raw && (!shard || full <= LARGEST_GUESS) ? full : 0;
    if (!space || workspace_reserve(&space->stored, expected, &request->error) < 0) {
        kv_start(array->store, request);
    } else {
        request->body = space->stored;
        request->status = kv_run(array->store, request);
        space->stored = request->body;
        request->body = (byte_buffer){0};
        replied(request);
    }
    workspace_give_back(space);
}

static void run_put(store_job *store)
{
    kv_request *request = &store->request;
    workspace *space = workspace_take();
    if (prepare_put(store, space, &request->error) == 0) {
        kv_start(store->object->array->store, request);
    } else {
        request->status = KV_FAILED;
        replied(request);
    }
    workspace_give_back(space);
}

static void run(executor_job *job)
{
    store_job *store = CONTAINER_OF(job, store_job, job);
    (store->request.operation == KV_PUT ? run_put : run_update)(store);
}

static void remember_failure(gather_array *array, const error_report *error)
{
    if (!array->failure)
        array->failure = malloc(sizeof *array->failure);
    if (array->failure)
        *array->failure = *error;
}

static void finish(executor_job *job)
{
    store_job *store = CONTAINER_OF(job, store_job, job);
    cached_object *object = store->object;
    gather_array *array = object->array;
    bool stored = store->request.status == KV_OK;
    bool keep = store->call || array->remote || array->chunk_bytes <= KEPT_AFTER_STORING;
    for (const chunk_task *task = store->tasks; task < store->tasks + store->count; task++) {
        if (task->chunk && stored)
            cache_mark_stored(task->chunk);
        if (task->chunk)
            cache_unpin(task->chunk, keep || object->rewritten);
    }
    for (unsigned d = 0; d < array->rank; d++)
        array->axes[d].stored_objects =
            greater(array->axes[d].stored_objects, object->position[d] + 1);
    if (!stored) {
        if (object->dirty_count > 0)
            remember_failure(array, &store->request.error);
        if (store->plan && store->call && store->call->failures == 0)
            store->plan->transfer->failed = true;
        store_fail(store->call, &store->request.error);
    }
    if (store->call) {
        store->call->successes += stored;
        store->call->window.jobs--;
        store->call->window.bytes -= job->bytes;
    }
    object->storing = false;
    cache_review(object);
    cache_end_job(object);
    free(store);
}

static void choose_operation(store_job *store)
{
    const gather_array *array = store->object->array;
    kv_request *request = &store->request;
    bool complete = store->count == array->slot_count;
    for (size_t i = 0; i < store->count && complete; i++)
        complete = rewrite_is_complete(store, &store->tasks[i]);
    request->operation = complete ? KV_PUT : KV_UPDATE;
    request->change = change;
    request->context = store;
    request->done = replied;
    request->limit = array->metadata->shard ? 0 : chain_encoded_limit(array->metadata->chain);
    for (unsigned d = 0; d < array->rank && !store->shape; d++)
        request->likely_absent |= store->object->position[d] >= array->axes[d].stored_objects;
}

void store_start(store_job *store)
{
    cached_object *object = store->object;
    store_call *call = store->call;
    choose_operation(store);
    cache_begin_job(object);
    cache_drop_index(object);
    object->storing = object->array->has_stored = true;
    cache_review(object);
    size_t bytes = object->array->chunk_bytes * greater(store->count, 1);
    store->job =
        (executor_job){.run = run, .finish = finish, .bytes = bytes, .awaited = call != NULL};
    if (call) {
        call->window.jobs++;
        call->window.bytes += bytes;
    }
    /* Sending an update takes no time, and its work is done when the reply has come. */
    if (object->array->remote && store->request.operation == KV_UPDATE) {
        jobs_add(&store->job);
        run(&store->job);
    } else {
        jobs_submit(&store->job);
    }
    while (call && job_window_is_full(&call->window))
        jobs_step();
}

void store_wait(store_call *call)
{
    while (call->window.jobs > 0)
        jobs_step();
}

bool store_dirty(store_call *call, cached_object *object)
{
    store_job *store = store_new(call, object, object->dirty_count);
    if (!store)
        return false;
    chunk_task *task = store->tasks;
    for (size_t slot = 0; task < store->tasks + store->count; slot++) {
        cached_chunk *chunk = object->chunks[slot];
        if (chunk && chunk->dirty) {
            cache_pin(chunk);
            *task++ = (chunk_task){.slot = slot, .chunk = chunk};
        }
    }
    store_start(store);
    return true;
}
