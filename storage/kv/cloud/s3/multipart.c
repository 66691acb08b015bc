/* Sending a large object in parts. */
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdlib.h>
#include <string.h>

enum {
    PART_SIZE = 16 << 20,
    MAX_PARTS = 10000
};

typedef struct upload_job {
    http_store *store;
    const kv_request *request;
    void (*done)(http_call *);
    void *context;
    char id[1024];
    uint64_t part_size;
    size_t part_count;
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

static http_call new_call(upload_job *job, const char *method, void (*done)(http_call *))
{
    return (http_call){job->store, method, job->request->key, .done = done, .context = job};
}

static void on_aborted(http_call *call)
{
    end_upload(call->context);
}

/* Parts that are left behind are paid for, and show in no listing. */
static void abort_upload(upload_job *job)
{
    http_call call = new_call(job, "DELETE", on_aborted);
    call.cleans_up = true;
    call_send(&call, call_add_query(&call, "uploadId", job->id));
}

static void on_completed(http_call *call)
{
    upload_job *job = call->context;
    if (call->failed) {
        keep_failure(job, call);
        abort_upload(job);
        return;
    }
    kv_version *version = &job->outcome.version;
    xml_find(buffer_view(&call->reply), "ETag", version->tag, sizeof version->tag);
    end_upload(job);
}

static int build_completion(upload_job *job, http_call *call)
{
    byte_buffer *manifest = &job->manifest;
    error_report *error = &call->error;
    if (buffer_printf(manifest, error, "<CompleteMultipartUpload>") < 0)
        return -1;
    for (size_t i = 0; i < job->part_count; i++)
        if (buffer_printf(manifest, error, "<Part><PartNumber>%zu</PartNumber>", i + 1) < 0 ||
            xml_append(manifest, "ETag", job->tags[i].tag, error) < 0 ||
            buffer_printf(manifest, error, "</Part>") < 0)
            return -1;
    if (buffer_printf(manifest, error, "</CompleteMultipartUpload>") < 0)
        return -1;
    job->manifest_view = buffer_view(manifest);
    call->parts = &job->manifest_view;
    call->send_size = manifest->size;
    call->expects = "CompleteMultipartUploadResult";
    return call_add_query(call, "uploadId", job->id) < 0 ? -1
                                                         : s3_add_condition(call, job->request);
}

static void count_part(upload_job *job)
{
    if (atomic_fetch_sub(&job->unfinished, 1) > 1)
        return;
    http_call call = new_call(job, "POST", on_completed);
    if (job->failed)
        abort_upload(job);
    else
        call_send(&call, build_completion(job, &call));
}

static void on_part(http_call *call)
{
    upload_job *job = call->context;
    if (call->failed)
        keep_failure(job, call);
    job->tags[call->send_offset / job->part_size] = call->version;
    count_part(job);
}

static void send_part(upload_job *job, size_t index, uint64_t total)
{
    char number[24];
    http_call call = new_call(job, "PUT", on_part);
    (void)snprintf(number, sizeof number, "%zu", index + 1);
    call.parts = job->request->parts;
    call.send_offset = index * job->part_size;
    call.send_size = index + 1 < job->part_count ? job->part_size : total - call.send_offset;
    job->unfinished++;
    int status = call_add_query(&call, "partNumber", number);
    call_send(&call, status < 0 ? -1 : call_add_query(&call, "uploadId", job->id));
}

static void on_created(http_call *call)
{
    upload_job *job = call->context;
    if (call->failed || !xml_find(buffer_view(&call->reply), "UploadId", job->id, sizeof job->id)) {
        if (!call->failed)
            error_format(&call->error, ERROR_IO, "the server gave the upload no ID");
        keep_failure(job, call);
        end_upload(job);
        return;
    }
    uint64_t total = kv_parts_size(job->request);
    job->unfinished = 1;
    for (size_t i = 0; i < job->part_count && !job->failed; i++)
        send_part(job, i, total);
    count_part(job);
}

int s3_put_in_parts(http_store *store, const kv_request *request, void (*done)(http_call *),
                    void *context, error_report *error)
{
    uint64_t total = kv_parts_size(request);
    uint64_t part_size = total / MAX_PARTS < PART_SIZE ? PART_SIZE : total / MAX_PARTS + 1;
    size_t count = (total + part_size - 1) / part_size;
    upload_job *job = malloc(sizeof *job + count * sizeof(kv_version));
    if (!job)
        return error_no_memory(error);
    *job = (upload_job){store, request, done, context, .part_size = part_size, .part_count = count};
    http_call call = new_call(job, "POST", on_created);
    call.expects = "InitiateMultipartUploadResult";
    call_send(&call, call_add_query(&call, "uploads", ""));
    return 0;
}
