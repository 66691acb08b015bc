/* Sending a large object in parts. */
#include "storage/kv/cloud/bucket/bucket.h"
#include "storage/kv/cloud/xml.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PART_SIZE = 16 << 20, /* or a multiple, since Google wants one of 256 KiB */
    MAX_PARTS = 10000
};

typedef struct upload_job {
    http_store *store;
    const bucket_provider *provider;
    void (*done)(http_call *);
    void *context;
    bucket_upload upload;
    uint64_t part_size;
    atomic_size_t unfinished;
    atomic_bool failed;
    http_call outcome; /* the results of the last call, or of the first that failed */
    byte_buffer manifest;
    byte_view manifest_view;
    kv_version tags[];
} upload_job;

static void end_upload(upload_job *job)
{
    job->outcome.store = job->store;
    job->outcome.context = job->context;
    job->done(&job->outcome);
    buffer_free(&job->manifest);
    free(job);
}

static void keep_failure(upload_job *job, const http_call *call)
{
    if (atomic_exchange(&job->failed, true))
        return;
    job->outcome = *call;
    job->outcome.failed = true;
}

static http_call new_call(upload_job *job, void (*done)(http_call *))
{
    return (http_call){job->store, "PUT", job->upload.request->key, .done = done, .context = job};
}

static void on_aborted(http_call *call)
{
    end_upload(call->context);
}

/* Parts that are left behind are paid for, and show in no listing. */
static void abort_upload(upload_job *job)
{
    http_call call = new_call(job, on_aborted);
    call.cleans_up = true;
    if (job->provider->abort_upload)
        call_send(&call, job->provider->abort_upload(&call, &job->upload));
    else
        end_upload(job);
}

static void on_completed(http_call *call)
{
    upload_job *job = call->context;
    if (call->failed) {
        keep_failure(job, call);
        abort_upload(job);
        return;
    }
    /* S3 sends its headers before it knows the version. */
    kv_version *version = &job->outcome.version;
    if (!xml_find(buffer_view(&call->reply), "ETag", version->tag, sizeof version->tag))
        *version = call->version;
    end_upload(job);
}

static void count_part(upload_job *job)
{
    if (atomic_fetch_sub(&job->unfinished, 1) > 1)
        return;
    if (job->failed) {
        abort_upload(job);
        return;
    }
    http_call call = new_call(job, on_completed);
    int status = job->provider->complete_upload(&call, &job->upload, &job->manifest);
    job->manifest_view = buffer_view(&job->manifest);
    call.parts = &job->manifest_view;
    call.send_size = job->manifest.size;
    call_send(&call, status);
}

static void send_part(upload_job *job, size_t index, void (*done)(http_call *))
{
    const bucket_upload *upload = &job->upload;
    http_call call = new_call(job, done);
    call.parts = upload->request->parts;
    call.send_offset = index * job->part_size;
    call.send_size =
        index + 1 < upload->part_count ? job->part_size : upload->size - call.send_offset;
    call_send(&call, job->provider->send_part(&call, upload, index));
}

static void on_part(http_call *call)
{
    upload_job *job = call->context;
    if (call->failed)
        keep_failure(job, call);
    job->tags[call->send_offset / job->part_size] = call->version;
    count_part(job);
}

static void on_part_in_order(http_call *call)
{
    upload_job *job = call->context;
    size_t next = call->send_offset / job->part_size + 1;
    if (call->failed || next == job->upload.part_count)
        on_completed(call);
    else
        send_part(job, next, on_part_in_order);
}

static void send_parts(upload_job *job)
{
    if (!job->provider->complete_upload) {
        send_part(job, 0, on_part_in_order);
        return;
    }
    job->unfinished = 1;
    for (size_t i = 0; i < job->upload.part_count && !job->failed; i++) {
        job->unfinished++;
        send_part(job, i, on_part);
    }
    count_part(job);
}

static void on_begun(http_call *call)
{
    upload_job *job = call->context;
    bucket_upload *upload = &job->upload;
    if (!call->failed &&
        job->provider->read_upload_id(buffer_view(&call->reply), upload->id, sizeof upload->id)) {
        send_parts(job);
        return;
    }
    if (!call->failed)
        error_format(&call->error, ERROR_IO, "the server gave the upload no ID");
    keep_failure(job, call);
    end_upload(job);
}

int bucket_put_in_parts(http_store *store, const kv_request *request, void (*done)(http_call *),
                        void *context, error_report *error)
{
    const bucket_provider *provider = provider_of((bucket_store *)store);
    uint64_t total = kv_parts_size(request), chance;
    uint64_t part_size = (total / MAX_PARTS / PART_SIZE + 1) * PART_SIZE;
    size_t count = (total + part_size - 1) / part_size;
    if (getentropy(&chance, sizeof chance) < 0)
        return error_system(error, errno, "cannot choose an ID for the upload");
    upload_job *job = malloc(sizeof *job + count * sizeof(kv_version));
    if (!job)
        return error_no_memory(error);
    *job = (upload_job){store,
                        provider,
                        done,
                        context,
                        {request, .size = total, .part_count = count, .tags = job->tags},
                        .part_size = part_size};
    (void)snprintf(job->upload.id, sizeof job->upload.id, "%016" PRIx64, chance);
    http_call call = new_call(job, on_begun);
    if (provider->begin_upload)
        call_send(&call, provider->begin_upload(&call, &job->upload));
    else
        send_parts(job);
    return 0;
}
