#include "storage/gather/write/write_back.h"

#include "common/runtime.h"
#include "storage/gather/cache/recut.h"
#include "storage/gather/read/read.h"

enum {
    SMALL_OBJECT = 16 << 10,
    WORTH_A_CHECK = 16 << 20,
    WORTH_A_BUNDLE = 512 << 10,
    MOST_DEFERRED = 32,
    RECENT_OBJECTS = 8 * MOST_DEFERRED,
    QUEUED_COPIES = 4 << 20,
    ROOM_FOR_JOBS = 48 << 20, /* beyond the cache */
    EVICTED_SHARE = 8,        /* of the cache, so that a batch keeps threads and connections busy */
};

void write_back(write_group *group, cached_object *object)
{
    error_report error;
    write_job *job = write_job_new(group, object, object->dirty_count, &error);
    if (!job) {
        cache_mark_failed(object, &error);
        write_group_fail(group, &error);
        return;
    }
    chunk_task *task = job->tasks;
    for (size_t slot = 0; task < job->tasks + job->count; slot++) {
        cached_chunk *chunk = object->chunks[slot];
        if (chunk && chunk->dirty) {
            cache_pin(chunk);
            *task++ = (chunk_task){.slot = slot, .chunk = chunk};
        }
    }
    write_job_start(job);
}

static bool is_failing(const gather_array *array)
{
    return array->failed_objects > 0 || array->store_state->outages > 0;
}

/* A job of an asynchronous store holds its encoded bytes until the reply. */
static bool is_saturated(const gather_array *array)
{
    size_t jobs = array->store_state->jobs;
    return job_window_is_full(&(job_window){
        jobs, jobs * array->slot_count * (array->chunk_bytes + array->heap_bytes) / 2});
}

/* Whether storing the object runs no codec. */
static bool is_only_copied(const cached_object *object)
{
    return object->array->raw || chunk_finished_size(object->chunks[0]) > 0;
}

static uint64_t size_to_copy(const cached_object *object)
{
    const gather_array *array = object->array;
    size_t size = chunk_finished_size(object->chunks[0]);
    return array->slot_count * (size > 0 ? size : array->chunk_bytes);
}

/* A longer queue of copies would only take fresh memory, which costs more than they do. */
static bool has_enough_queued(const cached_object *object)
{
    const gather_array *array = object->array;
    size_t jobs = array->store_state->jobs;
    if (array->capabilities.is_asynchronous)
        return is_saturated(array);
    return is_only_copied(object) && jobs >= 2 * runtime_threads() &&
           jobs * size_to_copy(object) >= QUEUED_COPIES;
}

static void start_if_complete(cached_object *object)
{
    const gather_array *array = object->array;
    if (object->complete_count < array->slot_count || object->rewritten || is_failing(array))
        return;
    /* A small object is not worth a slow request of its own before the flush, or a move. */
    bool is_slow = array->capabilities.has_latency;
    bool is_small = array->slot_count * array->chunk_bytes < SMALL_OBJECT;
    if (is_small ? is_slow || array->is_staged : array_is_dear_to_move(array))
        return;
    executor_poll(&gather_jobs);
    while (has_enough_queued(object))
        executor_step(&gather_jobs);
    object->stored_early = true;
    write_back(NULL, object);
}

/* Looks at the objects that were written last. Only the one that is started leaves the list. */
static void start_latest(gather_array *array, size_t most)
{
    list_link *link = &array->waiting;
    size_t count = 0;
    for (; count < most && link->previous != &array->waiting; count++)
        link = link->previous;
    while (count-- > 0) {
        cached_object *object = CONTAINER_OF(link, cached_object, link_in_array);
        link = link->next;
        start_if_complete(object);
    }
}

void write_back_all_early(gather_array *array)
{
    /* Many small datasets make one bundle at the flush, where each would wake a worker here. */
    uint64_t size = array->element_size;
    for (unsigned d = 0; d < array->rank && size < WORTH_A_BUNDLE; d++)
        size *= array->axes[d].shape < WORTH_A_BUNDLE ? array->axes[d].shape : WORTH_A_BUNDLE;
    if (size >= WORTH_A_BUNDLE || !array->capabilities.puts_together)
        start_latest(array, SIZE_MAX);
}

/* On a slow store, the check before a call's first put costs a round trip. So objects wait until
 * there are enough of them to share one. Likewise, copies wait until they make a bundle. */
void write_back_early(cached_object *object)
{
    gather_array *array = object->array;
    bool is_slow = array->capabilities.has_latency;
    if (recut_is_worth_waiting_for(array))
        return;
    if (is_slow ? array->guard.checked_in == cache_call_number()
                : !array->capabilities.puts_together || !is_only_copied(object)) {
        start_if_complete(object);
        return;
    }
    if (object->complete_count < array->slot_count)
        return;
    uint64_t enough = is_slow ? WORTH_A_CHECK : WORTH_A_BUNDLE;
    array->deferred_bytes += greater(size_to_copy(object), enough / MOST_DEFERRED);
    if (array->deferred_bytes >= enough) {
        array->deferred_bytes = 0;
        start_latest(array, is_slow ? SIZE_MAX : RECENT_OBJECTS);
    }
}

static bool may_wait_for(const gather_array *writer, const store_state *state)
{
    return state == writer->store_state || !state->has_latency;
}

static bool has_jobs_to_wait_for(const gather_array *writer)
{
    for (const store_state *state = stores_first(); state; state = state->next)
        if (state->jobs > 0 && may_wait_for(writer, state))
            return true;
    return false;
}

/* The object that was written longest ago, among the stores that can take one now; or NULL. */
static cached_object *choose_victim(const gather_array *writer)
{
    cached_object *victim = NULL;
    for (store_state *state = stores_first(); state; state = state->next) {
        if (list_is_empty(&state->waiting) || state->outages > 0)
            continue;
        cached_object *oldest = CONTAINER_OF(state->waiting.next, cached_object, link_in_store);
        if ((!victim || oldest->written_at < victim->written_at) &&
            (may_wait_for(writer, state) || !is_saturated(oldest->array)))
            victim = oldest;
    }
    return victim;
}

/* False when there is nothing to evict. What fails here is reported by its own array's flush. */
static bool evict_batch(const gather_array *writer)
{
    write_group group = {0};
    uint64_t started = 0;
    cached_object *victim = NULL;
    while (started <= cache_capacity() / EVICTED_SHARE && (victim = choose_victim(writer))) {
        started += victim->dirty_count *
                   (victim->array->chunk_bytes + victim->array->heap_bytes + sizeof(cached_chunk));
        write_back(may_wait_for(writer, victim->array->store_state) ? &group : NULL, victim);
    }
    job_window_drain(&group.window);
    return started > 0;
}

/* The cache's reserve is for arrays that are not failing. A job holds its chunk's elements of
 * variable size twice more, joined and compressed. */
static bool fits(const gather_array *array, uint64_t bytes)
{
    uint64_t in_jobs = 2 * array->jobs * array->heap_bytes;
    bytes += in_jobs - lesser(in_jobs, ROOM_FOR_JOBS);
    return cache_make_room(bytes + (is_failing(array) ? cache_reserve() : 0));
}

/* Evicts until the array may add `bytes` of waiting writes. False when the cache is full of what
 * cannot be stored now. It never waits for a slow store other than the array's own. */
static bool make_room(const gather_array *array, uint64_t bytes)
{
    if (fits(array, bytes))
        return true;
    executor_poll(&gather_jobs);
    while (!fits(array, bytes)) {
        if (has_jobs_to_wait_for(array))
            executor_step(&gather_jobs);
        else if (!evict_batch(array))
            /* One chunk may overflow the cache, since it must be in memory to be written to. */
            return !is_failing(array) && (!cache_has_dirty() || cache_make_room(0));
    }
    return true;
}

/* Tries the array's oldest failed object again, in the background. If that is stored, the others
 * can be evicted again. */
static void probe(gather_array *array)
{
    if (array->jobs == 0 && !list_is_empty(&array->failed))
        write_back(NULL, cache_first_in(&array->failed));
}

int write_back_now(cached_object *object, error_report *error)
{
    write_group group = {.error = error};
    cache_drain_object(object);
    if (object->dirty_count > 0)
        write_back(&group, object);
    return write_group_wait(&group);
}

static bool find_room(const cached_write *write, const cached_object *object, size_t slot)
{
    const cached_chunk *present = object->chunks[slot];
    if (write->compact_bytes > 0)
        return make_room(object->array, write->compact_bytes);
    if (present && present->dirty && present->data && present->log.size == 0 &&
        !object->array->variable)
        return true;
    size_t bytes = present && present->data ? 0 : object->array->chunk_bytes;
    return make_room(object->array, bytes);
}

/* A damaged chunk that came encoded cannot be expanded. Once it is stored, it can be overwritten.
 */
static cached_chunk *claim_to_write(cached_object *object, size_t slot, error_report *error)
{
    cached_chunk *chunk = cache_claim(object, slot, error);
    if (chunk || !object->chunks[slot] || object->chunks[slot]->encoded.size == 0)
        return chunk;
    return write_back_now(object, error) < 0 ? NULL : cache_claim(object, slot, error);
}

int cached_write_begin(cached_write *write, cached_object *object, size_t slot, error_report *error)
{
    write->goes_through = !find_room(write, object, slot);
    if (write->goes_through) {
        /* Undoing this write must not take the object's earlier ones with it. */
        if (write_back_now(object, error) < 0)
            return -1;
        probe(object->array);
    }
    cache_drain_object(object);
    if (write->compact_bytes > 0)
        return (write->chunk = cache_claim_compact(object, slot, error)) ? 0 : -1;
    write->chunk =
        write->needs_values ? read_load(object, slot, error) : claim_to_write(object, slot, error);
    if (!write->chunk)
        return -1;
    int status = cache_begin_write(write->chunk, write->is_whole, error);
    if (status < 0)
        cache_unpin(write->chunk, true);
    return status;
}

int cached_write_end(const cached_write *write, int status, error_report *error)
{
    cached_object *object = write->chunk->object;
    (write->compact_bytes > 0 ? cache_end_logging : cache_end_write)(write->chunk);
    cache_unpin(write->chunk, true);
    if (write->goes_through && (status < 0 || write_back_now(object, error) < 0)) {
        cache_discard(object);
        return -1;
    }
    return status;
}
