/* Puts and deletes of one object.
 *
 * A server may refuse a condition that holds: it lacks conditions, or wants an ETag without its
 * quotes. The put then looks at the object itself, and goes again in the next form. Only a lone
 * writer ever drops a condition, since one who has met another has probed the server before.
 *
 * A large object goes whole if its parts are refused, or its condition would not count on them. */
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
    kv_request plain; /* the request without its condition */
    bool drops_condition;
    bool goes_whole;
    bool was_bare; /* these two are of the store, when the object was last sent */
    bool had_matched;
    unsigned collisions;
    bool may_have_landed;
    kv_status if_not_landed;
} put_job;

static void end_put(put_job *job, kv_status status)
{
    http_store *store = job->store;
    kv_request *request = job->request;
    if (status == KV_OK)
        request->object_size = kv_parts_size(request);
    kv_request_free(&job->check);
    free(job);
    cloud_end_write(store, request, status);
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

static cloud_store *cloud_of(const put_job *job)
{
    return (cloud_store *)job->store;
}

/* Gives whether the condition holds, and otherwise ends the put. */
static bool take_look(put_job *job)
{
    kv_status found = job->check.status;
    if (found == (job->request->condition == KV_IF_ABSENT ? KV_ABSENT : KV_OK))
        return true;
    job->request->error = job->check.error;
    if (found != KV_FAILED && job->may_have_landed)
        check_whether_landed(job, KV_CONFLICT);
    else
        end_put(job, found == KV_FAILED ? KV_FAILED : KV_CONFLICT);
    return false;
}

static void look(put_job *job, void (*done)(kv_request *))
{
    const kv_request *request = job->request;
    job->check =
        (kv_request){KV_STAT,      request->key,   request->condition, .version = request->version,
                     .done = done, .is_step = true};
    cloud_get(job->store, &job->check, 0);
}

static void send_without_condition(kv_request *check)
{
    put_job *job = (put_job *)check;
    if (!take_look(job))
        return;
    job->drops_condition = true;
    send_object(job, 0);
}

static void send_in_next_form(kv_request *check)
{
    put_job *job = (put_job *)check;
    if (!take_look(job))
        return;
    job->drops_condition = job->was_bare;
    cloud_of(job)->needs_bare_etags = true;
    send_object(job, 0);
}

static bool probes_parts(const kv_request *request)
{
    return strcmp(request->version.tag, PROBE_VERSION_IN_PARTS) == 0;
}

static bool goes_in_parts(const cloud_store *store, const kv_request *request)
{
    return probes_parts(request) ||
           (kv_parts_size(request) > store->http.provider->largest_single_put &&
            (request->condition == KV_ALWAYS ||
             store->support_in_parts[request->condition] == SUPPORT_HONOURED));
}

/* Gives whether the refusal may be one of the condition's form, and is being dealt with. */
static bool mend_condition(put_job *job, http_refusal refusal)
{
    const kv_request *request = job->request;
    bool is_probe = strcmp(request->version.tag, PROBE_VERSION) == 0 || probes_parts(request);
    bool is_unproven = request->condition == KV_IF_VERSION
                           ? !job->had_matched
                           : cloud_of(job)->support[request->condition] != SUPPORT_HONOURED;
    if (refusal == REFUSED_UNSUPPORTED && is_probe) {
        end_put(job, KV_OK); /* as if it had been ignored */
    } else if (refusal == REFUSED_UNSUPPORTED && is_unproven) {
        look(job, send_without_condition);
    } else if (refusal == REFUSED_CONDITION && request->condition == KV_IF_VERSION && is_unproven &&
               !is_probe) {
        look(job, send_in_next_form);
    } else {
        return false;
    }
    return true;
}

static void on_put(http_call *call)
{
    put_job *job = call->context;
    kv_request *request = job->request;
    bool had_condition = request->condition != KV_ALWAYS && !job->drops_condition;
    if (!call->failed) {
        if (job->drops_condition)
            cloud_of(job)->support[request->condition] = SUPPORT_IGNORED;
        else if (request->condition == KV_IF_VERSION)
            cloud_of(job)->has_matched = true;
        request->version = call->version;
        end_put(job, KV_OK);
        return;
    }
    /* A server may answer a condition on a missing key by saying that it is missing. */
    bool conflict =
        had_condition && (call->refusal == REFUSED_CONDITION || call->refusal == REFUSED_ABSENT);
    request->error = call->error;
    job->may_have_landed |= call->sends > 1;
    if (had_condition && mend_condition(job, call->refusal))
        return;
    if (call->refusal == REFUSED_UNSUPPORTED && !job->goes_whole) {
        job->goes_whole = true;
        send_object(job, 0);
        return;
    }
    if (call->refusal == REFUSED_COLLISION && job->collisions < MAX_COLLISIONS)
        send_object(job, http_backoff(10, job->collisions++, 1000));
    else if (job->may_have_landed && (conflict || call->refusal == REFUSED_UPLOAD_GONE))
        check_whether_landed(job, conflict ? KV_CONFLICT : KV_FAILED);
    else
        end_put(job, conflict ? KV_CONFLICT : KV_FAILED);
}

static void send_object(put_job *job, unsigned delay)
{
    const kv_request *request = job->drops_condition ? &job->plain : job->request;
    const http_provider *provider = job->store->provider;
    job->had_matched = cloud_of(job)->has_matched;
    job->was_bare = cloud_of(job)->needs_bare_etags;
    job->goes_whole |= !goes_in_parts(cloud_of(job), request);
    if (!job->goes_whole) {
        if (provider->put_in_parts(job->store, request, on_put, job, &job->request->error) < 0)
            end_put(job, KV_FAILED);
        return;
    }
    http_call call = {job->store,
                      "PUT",
                      request->key,
                      .parts = request->parts,
                      .send_size = kv_parts_size(request),
                      .delay = delay,
                      .done = on_put,
                      .context = job};
    call_send(&call, provider->add_condition(&call, request));
}

void cloud_put(http_store *store, kv_request *request)
{
    put_job *job = malloc(sizeof *job);
    if (!job) {
        cloud_end_write(store, request, error_no_memory(&request->error));
        return;
    }
    *job = (put_job){
        .store = store,
        .request = request,
        .plain = {KV_PUT, request->key, .parts = request->parts, .part_count = request->part_count},
        .drops_condition = ((cloud_store *)store)->support[request->condition] == SUPPORT_IGNORED};
    /* This writer is then the only one, and can look for itself. A step has looked already. */
    if (job->drops_condition && !request->is_step)
        look(job, send_without_condition);
    else
        send_object(job, 0);
}

static void on_delete(http_call *call)
{
    kv_request *request = call->context;
    /* No caller counts on a delete's condition, which many servers ignore. */
    if (call->refusal == REFUSED_UNSUPPORTED && call->headers) {
        call_send(&(http_call){call->store, "DELETE", request->key, .done = on_delete,
                               .context = request},
                  0);
        return;
    }
    kv_status status = !call->failed || call->refusal == REFUSED_ABSENT ? KV_OK : KV_FAILED;
    if (request->condition == KV_IF_VERSION &&
        (call->refusal == REFUSED_CONDITION || call->refusal == REFUSED_COLLISION))
        status = KV_CONFLICT;
    request->error = call->error;
    request->version = (kv_version){0};
    request->object_size = 0;
    cloud_end_write(call->store, request, status);
}

void cloud_delete(http_store *store, kv_request *request)
{
    http_call call = {store, "DELETE", request->key, .done = on_delete, .context = request};
    call_send(&call, store->provider->add_condition(&call, request));
}
