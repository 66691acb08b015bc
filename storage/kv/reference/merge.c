/* Fetches ranges of sources, with one request for those that are neighbours.
 *
 * Ranges wait until their caller has nothing more to start, or until there are enough to keep the
 * network busy. Then all are sent. */
#include "common/arithmetic.h"
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/kv/allow.h"
#include "storage/kv/reference/internal.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_WAITING = 16 << 20
};

/* Of one request, in bytes: the unwanted ones between two ranges, and all. */
typedef struct merge_limits {
    uint64_t gap;
    uint64_t size;
} merge_limits;

static const merge_limits LOCAL_LIMITS = {4 << 10, 256 << 10};
static const merge_limits REMOTE_LIMITS = {64 << 10, 8 << 20};

typedef struct wanted_range {
    reference_store *store;
    kv_request *request;
    chunk_reference reference;
    uint64_t offset;
    uint64_t size;
    char text[]; /* the reference's location */
} wanted_range;

typedef struct merged_get {
    executor_job job;
    source_object source;
    kv_request step;
    size_t count;
    wanted_range *ranges[];
} merged_get;

/* Guards `waiting`, which serves all stores, so that its job outlives each. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct waiting_ranges {
    wanted_range **ranges;
    size_t count;
    size_t capacity;
    uint64_t bytes;
    bool is_deferred;
} waiting;

static void forget_parent(void)
{
    waiting = (struct waiting_ranges){0};
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .in_child = forget_parent)

static bool is_whole(const wanted_range *range)
{
    return range->reference.size == REFERENCE_WHOLE;
}

/* The store may be closed as soon as its last request has finished. */
static void finish(wanted_range *range, kv_status status)
{
    kv_store *store = &range->store->base;
    kv_request *request = range->request;
    free(range);
    /* A source that is missing or forbidden must not pass for a key that was never written. */
    if (status == KV_FAILED) {
        request->error.system_code = 0;
        if (request->error.kind == ERROR_NOT_FOUND)
            request->error.kind = ERROR_CORRUPT;
    }
    kv_finish(store, request, status);
}

static int take_bytes(merged_get *get, const wanted_range *range)
{
    kv_request *request = range->request, *step = &get->step;
    error_report *error = &request->error;
    const char *location = get->source.location;
    if (step->status != KV_OK) {
        *error = step->error;
        return -1;
    }
    if (range->reference.kind == REFERENCE_OUTSIDE &&
        source_check_version(range->store, &get->source, &range->reference, step, error) < 0)
        return -1;
    uint64_t start = range->offset - step->offset;
    if (is_whole(range))
        request->object_size = step->object_size;
    else if (range->reference.offset + range->reference.size > step->object_size ||
             start + range->size > step->body.size)
        return error_set(error, ERROR_CORRUPT,
                         "its source %s has %" PRIu64 " bytes, too few for the %" PRIu64
                         " referenced at offset %" PRIu64,
                         location, step->object_size, range->reference.size,
                         range->reference.offset);
    if (get->count > 1)
        return buffer_append(&request->body, step->body.data + start, range->size, error);
    buffer_free(&request->body);
    request->body = step->body;
    step->body = (byte_buffer){0};
    return 0;
}

static void hand_out(merged_get *get)
{
    for (size_t i = 0; i < get->count; i++)
        finish(get->ranges[i], take_bytes(get, get->ranges[i]));
    kv_request_free(&get->step);
    free(get->source.location);
    free(get);
}

static void take_reply(executor_job *job)
{
    merged_get *get = CONTAINER_OF(job, merged_get, job);
    if (get->step.status == KV_FAILED)
        error_prepend(&get->step.error, "its source %s", get->source.location);
    else if (get->step.status != KV_OK)
        error_format(&get->step.error, ERROR_CORRUPT, "its source %s does not exist",
                     get->source.location);
    hand_out(get);
}

/* A network thread has no time for the copies. */
static void on_reply(kv_request *step)
{
    merged_get *get = CONTAINER_OF(step, merged_get, step);
    get->job = (executor_job){.run = take_reply};
    if (kv_capabilities_of(get->source.store).is_asynchronous)
        executor_detach(&get->job);
    else
        take_reply(&get->job);
}

static void ask_source(executor_job *job)
{
    merged_get *get = CONTAINER_OF(job, merged_get, job);
    const wanted_range *first = get->ranges[0];
    kv_request *step = &get->step;
    if (source_follow(first->store, first->reference.kind, first->text, &get->source,
                      &step->error) < 0) {
        step->status = KV_FAILED;
        hand_out(get);
        return;
    }
    step->key = get->source.key;
    step->is_step = true;
    step->done = on_reply;
    kv_start(get->source.store, step);
}

static void start_get(wanted_range **ranges, size_t count, uint64_t end)
{
    const wanted_range *first = *ranges;
    const kv_request *asked = first->request;
    merged_get *get = calloc(1, sizeof *get + count * sizeof(wanted_range *));
    if (!get) {
        for (size_t i = 0; i < count; i++)
            finish(ranges[i], error_no_memory(&ranges[i]->request->error));
        return;
    }
    get->job.run = ask_source;
    get->count = count;
    memcpy((void *)get->ranges, (void *)ranges, count * sizeof(wanted_range *));
    get->step.operation = is_whole(first) ? asked->operation : KV_GET_RANGE;
    get->step.offset = is_whole(first) ? asked->offset : first->offset;
    get->step.limit = is_whole(first) ? asked->limit : end - first->offset;
    executor_detach(&get->job);
}

static int compare_sources(const wanted_range *a, const wanted_range *b)
{
    if (a->store != b->store)
        return (uintptr_t)a->store < (uintptr_t)b->store ? -1 : 1;
    if (a->reference.kind != b->reference.kind)
        return a->reference.kind < b->reference.kind ? -1 : 1;
    return strcmp(a->text, b->text);
}

static int compare_ranges(const void *left, const void *right)
{
    const wanted_range *a = *(wanted_range *const *)left, *b = *(wanted_range *const *)right;
    int order = compare_sources(a, b);
    return order != 0 ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

static merge_limits limits_for(const wanted_range *range)
{
    bool is_relative = *range->text != '/' && !allow_skip_scheme(range->text);
    const char *name = is_relative ? range->store->base.location : range->text;
    return *name == '/' || strncmp(name, "file:", 5) == 0 ? LOCAL_LIMITS : REMOTE_LIMITS;
}

/* Starts a get for the first of the sorted ranges and its neighbours, and counts them. */
static size_t start_neighbours(wanted_range **ranges, size_t most)
{
    const wanted_range *first = *ranges;
    merge_limits limits = limits_for(first);
    uint64_t end = first->offset + first->size;
    size_t count = 1;
    for (; count < most && !is_whole(first); count++) {
        const wanted_range *next = ranges[count];
        if (is_whole(next) || compare_sources(first, next) != 0 ||
            next->offset > end + limits.gap ||
            next->offset + next->size - first->offset > limits.size)
            break;
        end = greater(end, next->offset + next->size);
    }
    start_get(ranges, count, end);
    return count;
}

/* `job` is NULL unless this is the deferred job's run. */
static void send_waiting(executor_job *job)
{
    pthread_mutex_lock(&lock);
    struct waiting_ranges taken = waiting;
    waiting = (struct waiting_ranges){.is_deferred = taken.is_deferred && !job};
    pthread_mutex_unlock(&lock);
    if (taken.count > 1)
        qsort((void *)taken.ranges, taken.count, sizeof(wanted_range *), compare_ranges);
    for (size_t sent = 0; sent < taken.count;)
        sent += start_neighbours(taken.ranges + sent, taken.count - sent);
    free((void *)taken.ranges);
}

static int add_waiting(wanted_range *range, error_report *error)
{
    static executor_job sending = {.run = send_waiting};
    pthread_mutex_lock(&lock);
    int status = array_reserve((void *)&waiting.ranges, &waiting.capacity, waiting.count + 1,
                               sizeof(wanted_range *), error);
    if (status == 0) {
        waiting.ranges[waiting.count++] = range;
        waiting.bytes += is_whole(range) ? MOST_WAITING : range->size;
    }
    bool is_full = waiting.bytes >= MOST_WAITING, defers = !is_full && !waiting.is_deferred;
    waiting.is_deferred |= defers;
    pthread_mutex_unlock(&lock);
    if (is_full)
        send_waiting(NULL);
    else if (defers)
        executor_defer(&sending);
    return status;
}

void merge_fetch(reference_store *store, kv_request *request, const chunk_reference *reference,
                 uint64_t offset, uint64_t size)
{
    byte_view location = reference->bytes;
    wanted_range *range = malloc(sizeof *range + location.size + 1);
    if (!range) {
        kv_finish(&store->base, request, error_no_memory(&request->error));
        return;
    }
    *range = (wanted_range){store, request, *reference, offset, size};
    *(char *)mempcpy(range->text, location.data, location.size) = '\0';
    range->reference.bytes = view_of_text(range->text);
    if (add_waiting(range, &request->error) < 0)
        finish(range, KV_FAILED);
}
