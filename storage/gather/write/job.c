#include "storage/gather/write/job.h"

#include "common/runtime.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/write/bundle.h"
#include "storage/gather/write/rewrite.h"

#include <stdlib.h>

enum {
    KEPT_AFTER_STORING = 64 << 10, /* a larger chunk leaves the cache once it is stored early */
    LARGEST_GUESS = 128 << 20,     /* bytes reserved for a shard, which may be nearly empty */
    LARGEST_IDLE = 8 << 20,        /* bytes of variable-size elements that a workspace keeps */
};

void write_group_fail(write_group *group, const error_report *error)
{
    if (!group)
        return;
    group->should_stop |= error->kind != ERROR_CORRUPT;
    if (group->failures++ == 0 && group->error)
        *group->error = *error;
}

int write_group_wait(write_group *group)
{
    job_window_drain(&group->window);
    return group->failures > 0 ? -1 : 0;
}

write_job *write_job_new(write_group *group, cached_object *object, size_t task_count,
                         error_report *error)
{
    size_t size = sizeof(write_job) + task_count * sizeof(chunk_task);
    size_t shape_size = object->array->rank * sizeof(uint64_t);
    write_job *job = calloc(1, size + shape_size + array_key_size(object->array));
    if (!job) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    job->saved = (uint64_t *)(job->tasks + task_count);
    char *key = (char *)job + size + shape_size;
    array_key(object->array, object->position, key);
    job->request.key = key;
    job->object = object;
    job->group = group;
    job->count = task_count;
    cache_begin_job(object);
    return job;
}

static kv_decision change(void *context, const byte_view *current, byte_buffer *replacement,
                          error_report *error)
{
    write_job *job = context;
    workspace *space = workspace_take();
    if (!space)
        return error_no_memory(error);
    byte_view result = {0};
    kv_decision decision = rewrite_object(job, current, replacement, space, &result, error);
    job->bytes_read += current ? current->size : 0;
    job->bytes_written = decision == KV_CHANGE_EDITED && current ? current->size : result.size;
    if (decision == KV_CHANGE_REPLACE &&
        codec_scratch_keep(&space->encoding, result, replacement, error) < 0)
        decision = KV_CHANGE_FAILED;
    workspace_give_back(space);
    return decision;
}

/* A synchronous put is over before the workspace goes back. */
static int prepare_put(write_job *job, workspace *space, error_report *error)
{
    if (rewrite_for_put(job, space, error) < 0)
        return -1;
    if (!job->object->array->capabilities.is_asynchronous || job->request.parts != &job->body ||
        rewrite_body_is_cached(job))
        return 0;
    if (codec_scratch_keep(&space->encoding, job->body, &job->built, error) < 0)
        return -1;
    job->body = buffer_view(&job->built);
    return 0;
}

static void replied(kv_request *request)
{
    write_job *job = request->context;
    bool has_put = request->operation == KV_PUT && request->status == KV_OK;
    for (size_t i = 0; has_put && job->object->array->profile && i < request->part_count; i++)
        job->bytes_written += request->parts[i].data ? request->parts[i].size : 0;
    buffer_free(&job->built);
    kv_request_free(request);
    executor_end(&job->base);
}

/* False, with the request as it was, when the chunk is stored already. */
static bool put_if_absent(write_job *job, workspace *space)
{
    kv_store *store = job->object->array->store;
    kv_request *request = &job->request;
    if (!request->likely_absent &&
        kv_run(store, &(kv_request){.operation = KV_STAT, .key = request->key}) != KV_ABSENT)
        return false;
    if (!(job->object->array->variable ? rewrite_values : rewrite_sparse)(job, space))
        return false;
    request->operation = KV_PUT;
    request->condition = KV_IF_ABSENT;
    if (kv_run(store, request) != KV_CONFLICT)
        return true;
    request->operation = KV_UPDATE;
    request->condition = KV_ALWAYS;
    request->done = replied;
    return false;
}

/* A synchronous update reads the object into memory that is already mapped. */
static void run_update(write_job *job)
{
    const gather_array *array = job->object->array;
    kv_request *request = &job->request;
    workspace *space = array->capabilities.is_asynchronous ? NULL : workspace_take();
    const shard_layout *shard = array->metadata->shard;
    size_t full = array->slot_count * array->chunk_bytes + (shard ? shard->index_size : 0);
    size_t expected = array->raw && (!shard || full <= LARGEST_GUESS) ? full : 0;
    if (space && (rewrite_may_be_sparse(job) || rewrite_has_large_values(job)) &&
        put_if_absent(job, space)) {
        replied(request);
    } else if (!space || workspace_reserve(&space->stored, expected, &request->error) < 0) {
        kv_start(array->store, request);
    } else {
        request->body = space->stored;
        request->status = kv_run(array->store, request);
        space->stored = request->body;
        request->body = (byte_buffer){0};
        /* Such a chunk's size has no bound, and every idle workspace would come to hold one. */
        if (array->variable && space->stored.capacity > LARGEST_IDLE)
            buffer_free(&space->stored);
        replied(request);
    }
    workspace_give_back(space);
}

static void run_put(write_job *job)
{
    kv_request *request = &job->request;
    workspace *space = workspace_take();
    if (prepare_put(job, space, &request->error) == 0) {
        kv_start(job->object->array->store, request);
    } else {
        request->status = KV_FAILED;
        replied(request);
    }
    workspace_give_back(space);
}

static void run(executor_job *base)
{
    write_job *job = CONTAINER_OF(base, write_job, base);
    (job->request.operation == KV_PUT ? run_put : run_update)(job);
}

static void release_chunks(const write_job *job)
{
    const gather_array *array = job->object->array;
    bool keep = job->group || array->capabilities.has_latency ||
                array->chunk_bytes + array->heap_bytes <= KEPT_AFTER_STORING ||
                job->object->rewritten;
    for (const chunk_task *task = job->tasks; task < job->tasks + job->count; task++) {
        if (task->chunk && job->request.status == KV_OK && !task->damaged)
            cache_mark_stored(task->chunk);
        if (task->chunk)
            cache_unpin(task->chunk, keep);
    }
}

static const error_report *failure_of(const write_job *job)
{
    if (job->request.status != KV_OK)
        return &job->request.error;
    for (size_t i = 0; job->damage && i < job->count; i++)
        if (job->tasks[i].damaged)
            return job->damage;
    return NULL;
}

static void record_outcome(const write_job *job)
{
    cached_object *object = job->object;
    const error_report *failure = failure_of(job);
    if (!failure || object->dirty_count > 0)
        stores_note_write(object->array->store_state, failure);
    if (!failure) {
        if (object->failed)
            cache_retry_failed(object->array);
        return;
    }
    if (object->dirty_count > 0)
        cache_mark_failed(object, failure);
    if (job->plan && job->group->failures == 0)
        job->plan->transfer->failed = true;
    write_group_fail(job->group, failure);
}

/* Clears the object outside the stored shape, on this thread. */
static int clear_leftovers(const write_job *stopped, error_report *error)
{
    const gather_array *array = stopped->object->array;
    uint64_t shape[MAX_RANK];
    for (unsigned d = 0; d < array->rank; d++)
        shape[d] = array->axes[d].stored;
    write_job job = {.object = stopped->object, .shape = shape};
    job.request = (kv_request){KV_UPDATE, stopped->request.key, .limit = stopped->request.limit,
                               .change = change, .context = &job};
    int status = kv_run_all(array->store, &job.request, 1, error);
    kv_request_free(&job.request);
    return status;
}

static bool lies_inside_stored(const cached_object *object)
{
    const gather_array *array = object->array;
    for (unsigned d = 0; d < array->rank; d++)
        if (object->position[d] >= array->axes[d].stored / array->metadata->object_shape[d] &&
            array->axes[d].shape > array->axes[d].stored)
            return false;
    return true;
}

/* Afterwards, any value that the job finds outside the saved shape is another writer's. */
static int resolve_stop(const write_job *job, error_report *error)
{
    gather_array *array = job->object->array;
    bool is_alone = false;
    if (!lies_inside_stored(job->object) && growth_begin_clearing(array, &is_alone, error) < 0)
        return -1;
    if (!is_alone)
        return 0;
    int status = clear_leftovers(job, error);
    return growth_end_clearing(array, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

static void submit(write_job *job)
{
    /* Two kinds of asynchronous request are sent from this thread: an update, whose work comes only
     * after the reply, and a background put that no worker exists to send. */
    if (job->object->array->capabilities.is_asynchronous &&
        (job->request.operation == KV_UPDATE || (!job->group && runtime_threads() == 1))) {
        executor_add(&gather_jobs, &job->base);
        run(&job->base);
    } else if (!bundle_offer(job)) {
        executor_submit(&gather_jobs, &job->base);
    }
}

/* False when the job has failed instead. */
static bool goes_on_carefully(write_job *job)
{
    kv_request *request = &job->request;
    if (resolve_stop(job, &request->error) < 0) {
        request->status = KV_FAILED;
        return false;
    }
    job->stage = STAGE_CAREFUL;
    request->operation = KV_UPDATE;
    request->condition = KV_ALWAYS;
    request->likely_absent = false;
    request->done = replied;
    submit(job);
    return true;
}

static void add_to_profile(const write_job *job)
{
    const cached_object *object = job->object;
    profile_note_moved(object->array, true, job->bytes_read + job->bytes_written);
    for (const chunk_task *task = job->tasks; task < job->tasks + job->count; task++) {
        chunk_visit visit = rewrite_is_complete(job, task) ? VISIT_WHOLE : VISIT_FOR_PART;
        profile_note_visit(object->array, true, object->position, task->slot, visit);
    }
}

static void finish(executor_job *base)
{
    write_job *job = CONTAINER_OF(base, write_job, base);
    cached_object *object = job->object;
    gather_array *array = object->array;
    bool has_stopped = job->request.status == KV_CONFLICT ||
                       (job->request.status == KV_OK && job->stage == STAGE_STOPPED);
    if (has_stopped && job->found)
        *job->found = true;
    else if (has_stopped && goes_on_carefully(job))
        return;
    if (job->request.status == KV_OK && !job->shape)
        growth_note_stored(array, object->position);
    if (job->request.status == KV_OK && array->profile)
        add_to_profile(job);
    release_chunks(job);
    for (unsigned d = 0; d < array->rank; d++)
        array->axes[d].stored_objects =
            greater(array->axes[d].stored_objects, object->position[d] + 1);
    if (job->group) {
        job->group->window.jobs--;
        job->group->window.bytes -= base->bytes;
    }
    object->storing = false;
    record_outcome(job);
    cache_relist(object);
    cache_end_job(object);
    free(job->damage);
    free(job);
}

/* Ranks share their growth, and the root rank has cleared it. */
static growth_stage first_stage(write_job *job)
{
    const gather_array *array = job->object->array;
    bool has_rival = false;
    if (job->shape || !growth_is_new_ground(array, job->object->position))
        return STAGE_PLAIN;
    for (unsigned d = 0; d < array->rank; d++) {
        job->saved[d] = array->axes[d].saved;
        has_rival |= array->axes[d].stored > array->axes[d].saved;
    }
    if (array->guard.document.is_parallel)
        return has_rival ? STAGE_CAREFUL : STAGE_PLAIN;
    return STAGE_HOPEFUL;
}

static void choose_operation(write_job *job)
{
    const gather_array *array = job->object->array;
    kv_request *request = &job->request;
    job->stage = first_stage(job);
    bool complete = job->count == array->slot_count && job->stage != STAGE_CAREFUL;
    for (size_t i = 0; i < job->count && complete; i++)
        complete = rewrite_is_complete(job, &job->tasks[i]);
    request->operation = complete ? KV_PUT : KV_UPDATE;
    request->condition = complete && job->stage == STAGE_HOPEFUL ? KV_IF_ABSENT : KV_ALWAYS;
    request->change = change;
    request->context = job;
    request->done = replied;
    request->limit = array->metadata->shard ? 0 : chain_encoded_limit(array->metadata->chain);
    for (unsigned d = 0; d < array->rank && !job->shape; d++)
        request->likely_absent |= job->object->position[d] >= array->axes[d].stored_objects;
}

static int prepare(const write_job *job, error_report *error)
{
    gather_array *array = job->object->array;
    if (array->is_inherited)
        return error_set(error, ERROR_READ_ONLY, "a forked child cannot store its parent's writes");
    /* Whoever clears has checked the document already, and may have changed it since. */
    return job->shape ? 0 : growth_prepare(array, job->object->position, error);
}

void write_job_start(write_job *job)
{
    cached_object *object = job->object;
    write_group *group = job->group;
    int status = prepare(job, &job->request.error);
    choose_operation(job);
    cache_drop_index(object);
    object->storing = true;
    object->array->has_stored |= status == 0 && !job->found;
    cache_relist(object);
    size_t bytes =
        (object->array->chunk_bytes + object->array->heap_bytes) * greater(job->count, 1);
    job->base =
        (executor_job){.run = run, .finish = finish, .bytes = bytes, .awaited = group != NULL};
    if (group) {
        group->window.jobs++;
        group->window.bytes += bytes;
    }
    if (status < 0) {
        job->request.status = KV_FAILED;
        finish(&job->base);
        return;
    }
    submit(job);
    while (group && job_window_is_full(&group->window))
        executor_step(&gather_jobs);
}
