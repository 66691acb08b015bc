/* Puts and deletes of one object. */
#include "storage/kv/cloud/cloud.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_COLLISIONS = 20
};

typedef struct put_job {
    kv_request check; /* first, so that its end can find the job */
    http_store *store;
    kv_request *request;
    unsigned collisions;
    bool may_have_landed;
    kv_status if_not_landed;
} put_job;

static void end_put(put_job *job, kv_status status)
{
    kv_store *store = &job->store->base;
    kv_request *request = job->request;
    if (status == KV_OK)
        request->object_size = kv_parts_size(request);
    kv_request_free(&job->check);
    free(job);
    kv_finish(store, request, status);
}

static bool holds_parts(const kv_request *check, const kv_request *put)
{
    const uint8_t *at = check->body.data;
    if (check->object_size != kv_parts_size(put))
        return false;
    for (size_t i = 0; i < put->part_count; at += put->parts[i++].size)
        if (put->parts[i].size > 0 && memcmp(at, put->parts[i].data, put->parts[i].size) != 0)
            return false;
    return true;
}

static void on_checked(kv_request *check)
{
    kv_status status = check->status;
    put_job *job = (put_job *)check;
    if (status == KV_OK && holds_parts(check, job->request))
        job->request->version = check->version;
    else if (status == KV_FAILED)
        job->request->error = check->error;
    else
        status = job->if_not_landed;
    end_put(job, status);
}

/* When a reply was lost, the retry may have been refused because the first try had worked. */
static void check_whether_landed(put_job *job, kv_status otherwise)
{
    job->if_not_landed = otherwise;
    job->check = (kv_request){.operation = KV_GET_RANGE,
                              .key = job->request->key,
                              .limit = kv_parts_size(job->request),
                              .done = on_checked,
                              .is_step = true};
    cloud_get(job->store, &job->check, 0);
}

static void send_object(put_job *job, unsigned delay);

static void on_put(http_call *call)
{
    put_job *job = call->context;
    kv_request *request = job->request;
    if (!call->failed) {
        request->version = call->version;
        end_put(job, KV_OK);
        return;
    }
    /* A server may answer a condition on a missing key by saying that it is missing. */
    bool conflict = request->condition != KV_ALWAYS &&
                    (call->refusal == REFUSED_CONDITION || call->refusal == REFUSED_ABSENT);
    request->error = call->error;
    job->may_have_landed |= call->sends > 1;
    if (call->refusal == REFUSED_COLLISION && job->collisions < MAX_COLLISIONS)
        send_object(job, http_backoff(10, job->collisions++, 1000));
    else if (job->may_have_landed && (conflict || call->refusal == REFUSED_UPLOAD_GONE))
        check_whether_landed(job, conflict ? KV_CONFLICT : KV_FAILED);
    else
        end_put(job, conflict ? KV_CONFLICT : KV_FAILED);
}

static void send_object(put_job *job, unsigned delay)
{
    kv_request *request = job->request;
    const http_provider *provider = job->store->provider;
    uint64_t size = kv_parts_size(request);
    if (size > provider->largest_single_put) {
        if (provider->put_in_parts(job->store, request, on_put, job, &request->error) < 0)
            end_put(job, KV_FAILED);
        return;
    }
    http_call call = {job->store,        "PUT",          request->key,   .parts = request->parts,
                      .send_size = size, .delay = delay, .done = on_put, .context = job};
    call_send(&call, provider->add_condition(&call, request));
}

/* Where the server ignores the condition, this writer is the only one, and can look for itself. */
static void on_looked(kv_request *check)
{
    put_job *job = (put_job *)check;
    kv_status wanted = job->request->condition == KV_IF_ABSENT ? KV_ABSENT : KV_OK;
    job->request->error = check->error;
    if (check->status == wanted)
        send_object(job, 0);
    else
        end_put(job, check->status == KV_FAILED ? KV_FAILED : KV_CONFLICT);
}

void cloud_put(http_store *store, kv_request *request)
{
    put_job *job = malloc(sizeof *job);
    if (!job) {
        kv_finish(&store->base, request, error_no_memory(&request->error));
        return;
    }
    *job = (put_job){.store = store, .request = request};
    if (cloud_honours(store, request, request->condition)) {
        send_object(job, 0);
        return;
    }
    job->check = (kv_request){
        KV_STAT,           request->key,   request->condition, .version = request->version,
        .done = on_looked, .is_step = true};
    cloud_get(store, &job->check, 0);
}

static void on_delete(http_call *call)
{
    kv_request *request = call->context;
    kv_status status = !call->failed || call->refusal == REFUSED_ABSENT ? KV_OK : KV_FAILED;
    if (request->condition == KV_IF_VERSION &&
        (call->refusal == REFUSED_CONDITION || call->refusal == REFUSED_COLLISION))
        status = KV_CONFLICT;
    request->error = call->error;
    request->version = (kv_version){0};
    request->object_size = 0;
    kv_finish(&call->store->base, request, status);
}

void cloud_delete(http_store *store, kv_request *request)
{
    http_call call = {store, "DELETE", request->key, .done = on_delete, .context = request};
    call_send(&call, store->provider->add_condition(&call, request));
}
