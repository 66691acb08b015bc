/* An update: read, change, write if nothing else did meanwhile, and otherwise start again. */
#include "storage/kv/cloud/cloud.h"

#include <stdlib.h>

enum {
    MAX_CONFLICTS = 200,
    FIRST_BACKOFF_MS = 4,
    MAX_BACKOFF_MS = 250
};

typedef struct update_job {
    kv_request step; /* first, so that its end can find the job */
    executor_job change;
    http_store *store;
    kv_request *request;
    bool exists;
    bool has_read; /* or else the object's state is a guess */
    byte_buffer replacement;
    byte_view part;
    unsigned conflicts;
} update_job;

static void end_update(update_job *job, kv_status status)
{
    http_store *store = job->store;
    kv_request *request = job->request;
    if (status == KV_FAILED)
        request->error = job->step.error;
    request->version = job->step.version;
    request->object_size = job->step.object_size;
    kv_request_free(&job->step);
    buffer_free(&job->replacement);
    free(job);
    cloud_end_write(store, request, status);
}

static void read_current(update_job *job);

static int give_up(update_job *job)
{
    error_format(&job->step.error, ERROR_IO, "other writers changed it first, %d times in a row",
                 MAX_CONFLICTS);
    return http_blame(job->store, "let fewer writers share it", &job->step.error);
}

static void on_written(kv_request *step)
{
    update_job *job = (update_job *)step;
    if (step->status != KV_CONFLICT)
        end_update(job, step->status);
    else if (job->conflicts++ < MAX_CONFLICTS)
        read_current(job);
    else
        end_update(job, give_up(job));
}

static kv_decision run_change(update_job *job, const byte_view *current)
{
    job->replacement.size = 0;
    kv_decision decision =
        job->request->change(job->request->context, current, &job->replacement, &job->step.error);
    if (decision != KV_CHANGE_EDITED)
        return decision;
    buffer_free(&job->replacement);
    job->replacement = job->step.body;
    job->step.body = (byte_buffer){0};
    return KV_CHANGE_REPLACE;
}

static void write_change(update_job *job, kv_decision decision)
{
    kv_request *step = &job->step;
    buffer_free(&step->body);
    job->part = buffer_view(&job->replacement);
    step->operation = decision == KV_CHANGE_REPLACE ? KV_PUT : KV_DELETE;
    step->condition = job->exists ? KV_IF_VERSION : KV_IF_ABSENT;
    step->parts = &job->part;
    step->part_count = 1;
    step->done = on_written;
    cloud_write((cloud_store *)job->store, step);
}

static void change_and_write(executor_job *change)
{
    update_job *job = CONTAINER_OF(change, update_job, change);
    byte_view current = buffer_view(&job->step.body);
    kv_decision decision = run_change(job, job->exists ? &current : NULL);
    if (decision == KV_CHANGE_REPLACE ||
        (decision == KV_CHANGE_DELETE && job->exists && job->has_read))
        write_change(job, decision);
    else if (!job->has_read)
        read_current(job);
    else
        end_update(job, decision == KV_CHANGE_FAILED ? KV_FAILED : KV_OK);
}

/* A change may run codecs, which would stall a network thread, or the lease's. A step's does not.
 */
static void start_change(update_job *job)
{
    if (job->request->is_step)
        change_and_write(&job->change);
    else
        executor_detach(&job->change);
}

static void on_read(kv_request *step)
{
    update_job *job = (update_job *)step;
    job->exists = step->status == KV_OK;
    if (step->status == KV_FAILED)
        end_update(job, KV_FAILED);
    else
        start_change(job);
}

static void read_current(update_job *job)
{
    unsigned delay =
        job->conflicts > 1 ? http_backoff(FIRST_BACKOFF_MS, job->conflicts, MAX_BACKOFF_MS) : 0;
    buffer_free(&job->step.body);
    job->has_read = true;
    job->step = (kv_request){KV_GET, job->request->key, .limit = job->request->limit,
                             .done = on_read, .is_step = true};
    cloud_get(job->store, &job->step, delay);
}

static void try_likely_current(update_job *job)
{
    const byte_view *likely = job->request->likely_current;
    job->exists = true;
    job->step.version = job->request->version;
    if (buffer_append(&job->step.body, likely->data, likely->size, &job->step.error) < 0)
        end_update(job, KV_FAILED);
    else
        start_change(job);
}

void cloud_update(http_store *store, kv_request *request)
{
    update_job *job = malloc(sizeof *job);
    if (!job) {
        cloud_end_write(store, request, error_no_memory(&request->error));
        return;
    }
    *job = (update_job){.step = {.key = request->key, .is_step = true},
                        .change.run = change_and_write,
                        .store = store,
                        .request = request};
    if (request->likely_current && *request->version.tag &&
        cloud_honours(store, request, KV_IF_VERSION))
        try_likely_current(job);
    else if (!request->likely_current && request->likely_absent &&
             cloud_honours(store, request, KV_IF_ABSENT))
        start_change(job);
    else
        read_current(job);
}
