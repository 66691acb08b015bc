/* The calls that delete many keys, and copy one. */
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdlib.h>

enum {
    KEYS_PER_DELETE = 1000
};

static int append_object(byte_buffer *body, const char *store_prefix, const char *prefix,
                         const char *name, error_report *error)
{
    char *key = text_format(error, "%s%s%s", store_prefix, prefix, name);
    int status = -1;
    if (!key || buffer_printf(body, error, "<Object>") < 0 ||
        xml_append(body, "Key", key, error) < 0)
        goto done;
    status = buffer_printf(body, error, "</Object>");
done:
    free(key);
    return status;
}

size_t s3_count_deletable(const bucket_store *store, bucket_names names)
{
    size_t run = 0;
    if (!((const s3_store *)store)->dialect->deletes_in_batches || !xml_can_hold(store->prefix) ||
        !xml_can_hold(names.prefix))
        return 0;
    while (run < KEYS_PER_DELETE && run < names.count && xml_can_hold(names.names[run]))
        run++;
    return run;
}

int s3_delete_together(http_call *call, bucket_names names, byte_buffer *body)
{
    const bucket_store *store = (const bucket_store *)call->store;
    error_report *error = &call->error;
    call->method = "POST";
    call->expects = "DeleteResult";
    if (buffer_printf(body, error, "<Delete><Quiet>true</Quiet>") < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (append_object(body, store->prefix, names.prefix, names.names[i], error) < 0)
            return -1;
    return buffer_printf(body, error, "</Delete>") < 0 ? -1 : call_add_query(call, "delete", "");
}

int s3_name_source(http_call *call, const char *path)
{
    call->expects = "CopyObjectResult";
    return header_add(&call->headers, &call->error, "x-amz-copy-source: /%s/%s",
                      ((const bucket_store *)call->store)->name, path);
}
