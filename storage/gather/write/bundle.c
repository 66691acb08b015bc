#include "storage/gather/write/bundle.h"

#include "common/runtime.h"
#include "storage/gather/write/rewrite.h"

#include <stdlib.h>

enum {
    BUNDLE_BYTES = 2 << 20, /* of copies */
    MOST_JOBS = 128,
    CLOSED = 1 << 16, /* added to the count once a thread has started */
    CODEC_COST = 16,  /* times that of a copy */
};

typedef struct bundle {
    executor_job base;
    kv_store *store;
    const write_group *group;
    unsigned generation;
    size_t cost;
    atomic_uint count;
    write_job *jobs[MOST_JOBS];
} bundle;

/* The newest, until it has finished. Only the calling thread uses this. */
static bundle *newest;

/* The next job reuses the workspace, so a body that lies there moves to `bodies`. That may move
 * too, so such a body is left with no data for now. */
static int prepare(write_job *job, workspace *space, byte_buffer *bodies)
{
    if (rewrite_for_put(job, space, &job->request.error) < 0)
        return -1;
    if (job->request.parts != &job->body || rewrite_body_is_cached(job))
        return 0;
    const uint8_t *data = job->body.data;
    job->body.data = NULL;
    return buffer_append(bodies, data, job->body.size, &job->request.error);
}

static void run(executor_job *base)
{
    bundle *self = CONTAINER_OF(base, bundle, base);
    kv_store *store = self->store;
    write_job *jobs[MOST_JOBS];
    kv_request *requests[MOST_JOBS];
    size_t count = atomic_fetch_add(&self->count, CLOSED), ready = 0;
    memcpy((void *)jobs, (void *)self->jobs, count * sizeof(write_job *));
    /* First, so that whoever has waited for the puts has also freed the bundle. */
    executor_end(base);

    workspace *space = workspace_take();
    byte_buffer bodies = space ? space->sorted : (byte_buffer){0};
    bodies.size = 0;
    for (size_t i = 0; i < count; i++) {
        if (prepare(jobs[i], space, &bodies) == 0) {
            jobs[ready++] = jobs[i];
        } else {
            jobs[i]->request.status = KV_FAILED;
            jobs[i]->request.done(&jobs[i]->request);
        }
    }
    for (size_t i = 0, at = 0; i < ready; i++) {
        requests[i] = &jobs[i]->request;
        if (requests[i]->parts == &jobs[i]->body && !jobs[i]->body.data) {
            jobs[i]->body.data = bodies.data + at;
            at += jobs[i]->body.size;
        }
    }
    kv_put_all(store, requests, ready);
    if (space)
        space->sorted = bodies;
    workspace_give_back(space);
}

static void finish(executor_job *base)
{
    if (newest && base == &newest->base)
        newest = NULL;
    free(CONTAINER_OF(base, bundle, base));
}

static bool joins_newest(write_job *job, size_t cost)
{
    if (!newest || newest->generation != runtime_generation() ||
        newest->store != job->object->array->store || newest->group != job->group ||
        newest->cost + cost > BUNDLE_BYTES)
        return false;
    unsigned count = newest->count;
    if (count >= MOST_JOBS)
        return false;
    newest->jobs[count] = job;
    newest->cost += cost;
    return atomic_compare_exchange_strong(&newest->count, &count, count + 1);
}

bool bundle_offer(write_job *job)
{
    const gather_array *array = job->object->array;
    size_t given = job->count == 1 ? chunk_finished_size(job->tasks[0].chunk) : 0;
    size_t cost = given > 0 ? given : job->base.bytes * (array->raw ? 1 : CODEC_COST);
    /* Such jobs come in a series, so the executor is told the size that the bundle will have. */
    bool will_fill = job->group || array->raw || given > 0;
    if (job->request.operation != KV_PUT || !array->capabilities.puts_together ||
        cost > BUNDLE_BYTES / 2)
        return false;
    executor_add(&gather_jobs, &job->base);
    if (joins_newest(job, cost))
        return true;
    bundle *self = malloc(sizeof *self);
    if (!self) {
        executor_resume(&job->base);
        return true;
    }
    *self = (bundle){{.run = run,
                      .finish = finish,
                      .bytes = will_fill ? BUNDLE_BYTES : job->base.bytes,
                      .awaited = job->base.awaited},
                     array->store,
                     job->group,
                     runtime_generation(),
                     cost,
                     1,
                     {job}};
    newest = self;
    executor_submit(&gather_jobs, &self->base);
    return true;
}
