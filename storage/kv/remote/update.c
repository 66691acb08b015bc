/* An update: read, change, write if nothing else did meanwhile, and otherwise start again. */
#include "storage/kv/remote/remote.h"

#include <stdlib.h>

enum {
    MAX_CONFLICTS = 200,
    FIRST_BACKOFF_MS = 4,
    MAX_BACKOFF_MS = 250
};

typedef struct update_job {
    kv_request step; /* first, so that its end can find the job */
    kv_request *request;
    byte_buffer replacement;
    byte_view part;
    unsigned conflicts;
} update_job;

static void end_update(kv_store *store, update_job *job, kv_status status)
{
    kv_request *request = job->request;
    if (status == KV_FAILED)
        request->error = job->step.error;
    request->version = job->step.version;
    request->object_size = job->step.object_size;
    kv_request_free(&job->step);
    buffer_free(&job->replacement);
    free(job);
    kv_finish(store, request, status);
}

static void read_current(kv_store *store, update_job *job);

static void on_written(kv_store *store, kv_request *step, kv_status status)
{
    update_job *job = (update_job *)step;
    if (status != KV_CONFLICT)
        end_update(store, job, status);
    else if (job->conflicts++ < MAX_CONFLICTS)
        read_current(store, job);
    else
        end_update(store, job,
                   error_set(&step->error, ERROR_IO,
                             "other writers changed it first, %d times in a row", MAX_CONFLICTS));
}

static kv_verdict run_change(update_job *job, const byte_view *current)
{
    job->replacement.size = 0;
    kv_verdict verdict =
        job->request->change(job->request->context, current, &job->replacement, &job->step.error);
    if (verdict != KV_CHANGE_EDITED)
        return verdict;
    buffer_free(&job->replacement);
    job->replacement = job->step.body;
    job->step.body = (byte_buffer){0};
    return KV_CHANGE_REPLACE;
}

static void write_change(kv_store *store, update_job *job, kv_verdict verdict, bool exists)
{
    kv_request *step = &job->step;
    buffer_free(&step->body);
    job->part = buffer_view(&job->replacement);
    step->operation = verdict == KV_CHANGE_REPLACE ? KV_PUT : KV_DELETE;
    step->condition = exists ? KV_IF_VERSION : KV_IF_ABSENT;
    step->parts = &job->part;
    step->part_count = 1;
    if (verdict == KV_CHANGE_REPLACE)
        remote_put((remote_store *)store, step, on_written);
    else
        remote_delete((remote_store *)store, step, on_written);
}

static void on_read(kv_store *store, kv_request *step, kv_status status)
{
    update_job *job = (update_job *)step;
    byte_view current = buffer_view(&step->body);
    bool exists = status == KV_OK;
    kv_verdict verdict =
        status == KV_FAILED ? KV_CHANGE_FAILED : run_change(job, exists ? &current : NULL);
    if (verdict == KV_CHANGE_REPLACE || (verdict == KV_CHANGE_DELETE && exists))
        write_change(store, job, verdict, exists);
    else
        end_update(store, job, verdict == KV_CHANGE_FAILED ? KV_FAILED : KV_OK);
}

static void read_current(kv_store *store, update_job *job)
{
    unsigned delay =
        job->conflicts > 1 ? backoff(FIRST_BACKOFF_MS, job->conflicts, MAX_BACKOFF_MS) : 0;
    job->step = (kv_request){.operation = KV_GET, .key = job->request->key};
    job->step.limit = job->request->limit;
    remote_get((remote_store *)store, &job->step, delay, on_read);
}

void remote_update(remote_store *store, kv_request *request)
{
    update_job *job = malloc(sizeof *job);
    if (!job) {
        kv_finish(&store->base, request, error_no_memory(&request->error));
        return;
    }
    *job = (update_job){.step.key = request->key, .request = request};
    /* Google does not promise to honour If-None-Match on a put, so a wrong guess would lose data.
     */
    if (request->likely_absent && !store->is_google && run_change(job, NULL) == KV_CHANGE_REPLACE)
        write_change(&store->base, job, KV_CHANGE_REPLACE, false);
    else
        read_current(&store->base, job);
}
