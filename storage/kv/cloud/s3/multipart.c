/* The calls of an upload in parts. */
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdio.h>

int s3_begin_upload(http_call *call, const bucket_upload *upload)
{
    (void)upload;
    call->method = "POST";
    call->expects = "InitiateMultipartUploadResult";
    return call_add_query(call, "uploads", "");
}

bool s3_read_upload_id(byte_view reply, char *id, size_t size)
{
    return xml_find(reply, "UploadId", id, size);
}

int s3_send_part(http_call *call, const bucket_upload *upload, size_t index)
{
    char number[24];
    (void)snprintf(number, sizeof number, "%zu", index + 1);
    if (call_add_query(call, "partNumber", number) < 0)
        return -1;
    return call_add_query(call, "uploadId", upload->id);
}

int s3_complete_upload(http_call *call, const bucket_upload *upload, byte_buffer *body)
{
    error_report *error = &call->error;
    call->method = "POST";
    call->expects = "CompleteMultipartUploadResult";
    if (buffer_printf(body, error, "<CompleteMultipartUpload>") < 0)
        return -1;
    for (size_t i = 0; i < upload->part_count; i++)
        if (buffer_printf(body, error, "<Part><PartNumber>%zu</PartNumber>", i + 1) < 0 ||
            xml_append(body, "ETag", upload->tags[i].tag, error) < 0 ||
            buffer_printf(body, error, "</Part>") < 0)
            return -1;
    if (buffer_printf(body, error, "</CompleteMultipartUpload>") < 0 ||
        call_add_query(call, "uploadId", upload->id) < 0)
        return -1;
    return cloud_add_etag_condition(call, upload->request);
}

int s3_abort_upload(http_call *call, const bucket_upload *upload)
{
    call->method = "DELETE";
    return call_add_query(call, "uploadId", upload->id);
}
