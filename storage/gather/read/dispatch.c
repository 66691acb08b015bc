/* Cuts the missing chunks of an object into jobs, and takes in their results. */
#include "common/runtime.h"
#include "storage/gather/copy/copy.h"
#include "storage/gather/read/read.h"

#include <stdlib.h>

enum {
    INDEX_ATTEMPTS = 3,       /* then a shard that keeps being replaced is read whole */
    SHARE_BYTES = 512 << 10,  /* the fewest bytes of one chunk that a thread is given to copy */
    PARTIAL_CHUNK = 32 << 10, /* a shard's chunks up to this size are read whole, many at once */
    WHOLE_SHARD = 8 << 20,    /* up to this size, one slow request beats an index and ranges */
    REMOTE_SAVING = 1 << 20,  /* the bytes that a range must leave out to beat the whole chunk */
    RANGE_SHARE = 64 << 10,   /* a chunk is worth one more request for each so many bytes */
    UNSEEN_VALUES = 2 << 20,  /* the least that a job for elements of variable size counts as */
    SPARE_ROOM = 32 << 20,    /* beyond the cache, for such elements */
    FEW_HOPS = 4096,          /* elements in a chunk */
    HYPERSLAB_RANGES = 4,     /* one with more is a column or a tile, and not a few rows */
};

/* The limits, in bytes, of one request for neighbouring chunks of a shard. */
typedef struct range_limits {
    uint64_t gap;     /* unwanted bytes between two chunks */
    uint64_t decoded; /* the chunks' decoded size, and the range's length */
} range_limits;

static const range_limits LOCAL_RANGES = {16 * KIB, MIB};
static const range_limits REMOTE_RANGES = {512 * KIB, 16 * MIB};
static const range_limits SHUFFLED_RANGES = {RANGE_GAP, RANGE_SHARE};

void read_fail(read_call *call, const transfer_plan *plan, const error_report *error)
{
    if (call->failed)
        return;
    call->failed = true;
    if (error)
        *call->error = *error;
    else
        error_format(call->error, ERROR_NO_MEMORY, "out of memory");
    if (plan)
        plan->transfer->failed = true;
}

static bool converts(const transfer_plan *plan)
{
    return plan && plan->transfer->map->converter;
}

static void make_pending(fetch_job *fetch)
{
    fetch->next = fetch->call->pending;
    fetch->call->pending = fetch;
}

static int compare_offsets(const void *left, const void *right)
{
    uint64_t a = ((const chunk_task *)left)->stored.offset;
    uint64_t b = ((const chunk_task *)right)->stored.offset;
    return (a > b) - (a < b);
}

static void locate_tasks(fetch_job *fetch, const shard_index *index)
{
    for (size_t i = 0; i < fetch->count; i++)
        fetch->tasks[i].stored = index->entries[fetch->tasks[i].slot];
    qsort(fetch->tasks, fetch->count, sizeof fetch->tasks[0], compare_offsets);
    fetch->located = true;
    fetch->request.version = index->version;
}

static void finish_task(fetch_job *fetch, chunk_task *task)
{
    const gather_array *array = fetch->object->array;
    const transfer_plan *plan = fetch->plan;
    bool succeeded = fetch->request.status == KV_OK && !fetch->call->failed;
    cached_chunk *chunk = task->chunk;
    if (succeeded && fetch->ranges && converts(plan) &&
        ranges_copy(fetch, &fetch->request.error) < 0)
        read_fail(fetch->call, plan, &fetch->request.error);
    if (!chunk) {
        if (succeeded && plan && cache_suits(array, plan->task_count))
            admission_note(array, fetch->object->position, task->slot,
                           array->raw ? fetch->waste : array->chunk_bytes);
        return;
    }
    fetch_end_load(fetch, task);
    if (succeeded && converts(plan) &&
        copy_to_memory(plan, task, chunk->data, &fetch->request.error) < 0)
        read_fail(fetch->call, plan, &fetch->request.error);
    task->chunk = NULL;
    cache_unpin(chunk, !chunk->evict_after_read);
}

static void conclude(fetch_job *fetch)
{
    kv_status status = fetch->request.status;
    fetch_note_outcome(fetch);
    if (status == KV_FAILED)
        read_fail(fetch->call, fetch->plan, &fetch->request.error);
    if (fetch->kind == FETCH_INDEX && status == KV_OK) {
        locate_tasks(fetch, fetch->index);
        cache_keep_index(fetch->object, fetch->index);
        fetch->index = NULL;
        make_pending(fetch);
        return;
    }
    for (size_t i = 0; i < fetch->count; i++)
        finish_task(fetch, &fetch->tasks[i]);
    if (status != KV_CONFLICT) {
        fetch_free(fetch);
        return;
    }
    ranges_free(fetch);
    cache_drop_index(fetch->object);
    fetch->located = false;
    fetch->attempts += !fetch->is_guess || fetch->seen_size == 0;
    fetch->is_guess = false;
    make_pending(fetch);
}

static void finish(executor_job *job)
{
    fetch_job *fetch = CONTAINER_OF(job, fetch_job, job);
    fetch->call->window.jobs--;
    fetch->call->window.bytes -= job->bytes;
    conclude(fetch);
}

static void start(fetch_job *fetch, uint64_t bytes)
{
    const gather_array *array = fetch->object->array;
    bytes += fetch->count * fetch_heap_bytes(fetch);
    if (array->variable)
        bytes = greater(bytes, array->capabilities.has_latency ? UNSEEN_VALUES / 2 : UNSEEN_VALUES);
    fetch->job.finish = finish;
    fetch->job.bytes = bytes;
    fetch->call->window.jobs++;
    fetch->call->window.bytes += bytes;
    fetch_start(fetch);
}

static fetch_job *new_job(read_call *call, const transfer_plan *plan, cached_object *object,
                          const chunk_task *tasks, size_t count)
{
    fetch_job *fetch = fetch_new(object, tasks, count);
    if (!fetch) {
        read_fail(call, plan, NULL);
        return NULL;
    }
    fetch->call = call;
    fetch->plan = plan;
    return fetch;
}

static fetch_job *derive(const fetch_job *parent, const chunk_task *tasks, size_t count)
{
    fetch_job *fetch = new_job(parent->call, parent->plan, parent->object, tasks, count);
    if (fetch) {
        fetch->kind = parent->kind;
        fetch->attempts = parent->attempts;
        fetch->located = parent->located;
        fetch->request.version = parent->request.version;
    }
    return fetch;
}

/* A transfer of few chunks still keeps every thread busy. */
static unsigned count_shares(const transfer_plan *plan, const chunk_task *task)
{
    uint64_t bytes = task->element_count * plan->array->element_size;
    /* Each share of a list of points would read most of the chunk. */
    bool scattered = !task->chunk && plan->transfer->file->form == SELECTION_POINTS;
    if (bytes < 2 * SHARE_BYTES || task->parts > 0 || scattered)
        return 1;
    return (unsigned)greater(lesser(bytes / SHARE_BYTES, 2 * runtime_threads() / plan->task_count),
                             1);
}

/* The bytes of a copy count for little in the window, since it holds no memory. */
static void start_copy(fetch_job *fetch)
{
    chunk_task *task = fetch->tasks;
    unsigned shares = fetch->count == 1 ? count_shares(fetch->plan, task) : 1;
    uint64_t bytes = lesser(task->element_count * fetch->plan->array->element_size, MIB);
    if (shares > 1)
        task->parts = shares;
    for (; task->part + 1 < shares; task->part++) {
        fetch_job *share = derive(fetch, task, 1);
        if (!share)
            break;
        if (task->chunk)
            cache_pin(task->chunk);
        start(share, bytes);
    }
    start(fetch, bytes);
}

void read_cached(read_call *call, const transfer_plan *plan, const chunk_task *task,
                 cached_chunk *chunk)
{
    chunk->evict_after_read &= plan_is_whole(plan, task);
    cache_pin(chunk);
    if (task->element_count * plan->array->element_size > INLINE_COPY && !converts(plan)) {
        fetch_job *fetch = new_job(call, plan, chunk->object, task, 1);
        if (fetch) {
            fetch->kind = FETCH_CACHED;
            fetch->tasks[0].chunk = chunk;
            start_copy(fetch);
            return;
        }
    } else {
        error_report error;
        if (copy_to_memory(plan, task, chunk->data, &error) < 0)
            read_fail(call, plan, &error);
    }
    cache_unpin(chunk, !chunk->evict_after_read);
}

static bool may_read_ranges(const fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    if (!array->raw || !array->capabilities.has_latency || fetch->count > 1)
        return false;
    return array->metadata->shard ? fetch->kind == FETCH_CHUNKS && admission_is_shuffled(array)
                                  : fetch->kind == FETCH_OBJECT;
}

/* A chunk that the cache cannot hold is picked from too, unless the hops would cost too much. */
static bool may_pick(const fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    if (!array->variable || !fetch->plan || fetch->attempts > 0)
        return false;
    return admission_is_shuffled(array) ||
           (fetch_heap_bytes(fetch) > cache_capacity() + SPARE_ROOM && pick_is_possible(array) &&
            array->chunk_elements / fetch->tasks->element_count <= FEW_HOPS);
}

/* Gives a cached chunk to each task that needs or deserves one, and counts them. */
static size_t claim_chunks(fetch_job *fetch)
{
    cached_object *object = fetch->object;
    const transfer_plan *plan = fetch->plan;
    uint64_t bytes = object->array->chunk_bytes + fetch_heap_bytes(fetch);
    size_t claimed = 0;
    for (chunk_task *task = fetch->tasks; task < fetch->tasks + fetch->count; task++) {
        bool kept = !plan || object->chunks[task->slot];
        if (!kept && task->parts == 0 && admission_wanted(plan, object->position, task) &&
            !may_pick(fetch))
            kept = cache_make_room(bytes) || bytes > cache_capacity() / 2;
        /* A converter takes a decoded chunk back to the calling thread. */
        if (!kept && (!converts(plan) || fetch->kind == FETCH_PARTIAL || may_read_ranges(fetch) ||
                      may_pick(fetch)))
            continue;
        task->chunk = cache_claim(object, task->slot, &fetch->request.error);
        if (!task->chunk) {
            read_fail(fetch->call, plan, &fetch->request.error);
            break;
        }
        task->chunk->loading = true;
        task->chunk->evict_after_read = !kept;
        claimed++;
    }
    return claimed;
}

static bool reads_partially(const fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    /* A writer can overtake a reader again and again, but not a get. Points that are looked up one
     * by one cannot be put in order. */
    if (!array->raw || !array->capabilities.has_readers || fetch->attempts > 0 ||
        (fetch->plan && fetch->plan->located && fetch->plan->may_repeat))
        return false;
    return !array->metadata->shard || array->chunk_bytes > PARTIAL_CHUNK ||
           admission_is_shuffled(array);
}

/* Ranges that were not of one version are asked for again as one. */
static void narrow_to_ranges(fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    bool is_shuffled = admission_is_shuffled(array);
    size_t most = lesser(array->chunk_bytes / RANGE_SHARE + 1,
                         array->order.is_listed ? MOST_RANGES : HYPERSLAB_RANGES);
    if (ranges_plan(fetch, is_shuffled && fetch->attempts == 0 ? most : 1, &fetch->request.error) <
        0)
        read_fail(fetch->call, fetch->plan, &fetch->request.error);
    else if (is_shuffled || converts(fetch->plan) ||
             array->chunk_bytes - fetch->ranges->bytes >= REMOTE_SAVING)
        fetch->kind = FETCH_RANGES;
    else
        ranges_free(fetch);
}

static void launch(fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    size_t claimed = claim_chunks(fetch);
    if (claimed == 0 && !fetch->call->failed && may_read_ranges(fetch))
        narrow_to_ranges(fetch);
    if (fetch->call->failed) {
        fetch->request.status = KV_FAILED;
        conclude(fetch);
    } else if (claimed == 0 && may_pick(fetch)) {
        fetch->kind = FETCH_PARTIAL;
        fetch->request.status = pick_read(fetch, &fetch->request.error);
        conclude(fetch);
    } else if (fetch->kind == FETCH_PARTIAL && converts(fetch->plan) && claimed < fetch->count) {
        fetch_run(fetch);
        conclude(fetch);
    } else if (claimed == 0 && (fetch->kind == FETCH_PARTIAL || fetch->kind == FETCH_CACHED)) {
        start_copy(fetch);
    } else {
        uint64_t bytes = greater(fetch->count * array->chunk_bytes,
                                 fetch->kind == FETCH_CHUNKS ? fetch->request.limit : 0);
        if (fetch->ranges)
            bytes = fetch->ranges->bytes + (fetch->ranges->count - 1) * RANGE_SHARE;
        /* An asynchronous job holds only its reply, and more of them are needed to hide the wait.
         */
        start(fetch, array->capabilities.is_asynchronous ? bytes / 2 : bytes);
    }
}

/* Starts a job for the next tasks that lie near each other in the shard, or are all absent. */
static void launch_range(fetch_job *parent)
{
    const gather_array *array = parent->object->array;
    range_limits limits = array->capabilities.has_latency ? REMOTE_RANGES : LOCAL_RANGES;
    if (admission_is_shuffled(array))
        limits = SHUFFLED_RANGES;
    const chunk_task *tasks = parent->tasks + parent->handed_on;
    size_t most = lesser(parent->count - parent->handed_on, limits.decoded / array->chunk_bytes);
    uint64_t first = tasks[0].stored.offset;
    uint64_t end = first + tasks[0].stored.size;
    size_t count = 1;
    for (; count < most; count++) {
        shard_entry next = tasks[count].stored;
        if (first != SHARD_ABSENT &&
            (next.offset > end + limits.gap || next.offset - first > limits.decoded))
            break;
        end = greater(end, next.offset + next.size);
    }
    parent->handed_on += count;
    fetch_job *fetch = derive(parent, tasks, count);
    if (!fetch)
        return;
    fetch->kind = reads_partially(fetch) ? FETCH_PARTIAL : FETCH_CHUNKS;
    if (first == SHARD_ABSENT)
        fetch->kind = FETCH_CACHED;
    fetch->request.offset = first;
    fetch->request.limit = end - first;
    launch(fetch);
}

static bool wants_whole_shard(const fetch_job *fetch)
{
    const gather_array *array = fetch->object->array;
    return fetch->attempts >= INDEX_ATTEMPTS ||
           (array->capabilities.has_latency && !fetch->object->index &&
            !admission_is_shuffled(array) && fetch->count == array->slot_count &&
            fetch->count * array->chunk_bytes <= WHOLE_SHARD);
}

static void dispatch(read_call *call)
{
    fetch_job *fetch = call->pending;
    cached_object *object = fetch->object;
    call->pending = fetch->next;
    if (call->failed || fetch->handed_on == fetch->count) {
        fetch_free(fetch);
    } else if (fetch->located) {
        make_pending(fetch);
        launch_range(fetch);
    } else if (!object->array->metadata->shard || wants_whole_shard(fetch)) {
        bool partial = !object->array->metadata->shard && reads_partially(fetch);
        fetch->kind = partial ? FETCH_PARTIAL : FETCH_OBJECT;
        fetch->request.condition = KV_ALWAYS;
        launch(fetch);
    } else if (object->index) {
        locate_tasks(fetch, object->index);
        cache_touch_index(object);
        make_pending(fetch);
    } else {
        fetch->kind = FETCH_INDEX;
        start(fetch, object->array->metadata->shard->index_size);
    }
}

void read_request(read_call *call, const transfer_plan *plan, cached_object *object,
                  const chunk_task *tasks, size_t count)
{
    fetch_job *fetch = new_job(call, plan, object, tasks, count);
    if (fetch)
        make_pending(fetch);
}

/* The window always takes two jobs, but elements of variable size were not meant to be so large. */
static bool must_wait(const read_call *call)
{
    const fetch_job *next = call->pending;
    return job_window_is_full(&call->window) ||
           (next && call->window.jobs > 0 && fetch_heap_bytes(next) > SPARE_ROOM &&
            !cache_make_room(call->window.bytes + fetch_heap_bytes(next) - SPARE_ROOM));
}

void read_pump(read_call *call, bool all)
{
    for (;;) {
        bool full = must_wait(call);
        if (call->pending && !full)
            dispatch(call);
        else if (full || (all && call->window.jobs > 0))
            executor_step(&gather_jobs);
        else
            return;
    }
}
