#include "storage/zarr/node.h"

#include "common/map.h"
#include "storage/zarr/array.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/node_internal.h"

#include <stdlib.h>
#include <string.h>

const char *const zarr_metadata_names[] = {"zarr.json", ".zarray",    ".zgroup",
                                           ".zattrs",   ".zmetadata", NULL};

bool zarr_is_array(const json *document)
{
    const json *node_type = json_get(document, "node_type");
    return node_type ? json_is_text(node_type, "array") : json_get(document, "shape") != NULL;
}

json *zarr_group_document(int format)
{
    json *document = json_with(json_new_object(), "zarr_format", json_new_int64(format));
    if (format == 3)
        document = json_with(document, "node_type", json_new_text("group"));
    return json_with(document, "attributes", json_new_object());
}

int zarr_group_check(const json *document, int format, error_report *error)
{
    int64_t stated = 0;
    if (!json_to_int64(json_get(document, "zarr_format"), &stated) || stated != format)
        return error_set(error, ERROR_CORRUPT, "its metadata has no \"zarr_format\" of %d", format);
    if (format == 2)
        return 0;
    if (!json_is_text(json_get(document, "node_type"), "group"))
        return error_set(error, ERROR_CORRUPT, "its \"node_type\" is neither group nor array");
    const char *unknown = zarr_unknown_field(document);
    if (!unknown)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "its metadata has the unknown field \"%s\", which must be understood",
                     unknown);
}

bool zarr_is_node(const json *document, int format)
{
    error_report cause;
    return zarr_is_array(document) || zarr_group_check(document, format, &cause) == 0 ||
           cause.kind != ERROR_CORRUPT;
}

int zarr_document_parse(byte_view text, const char *key, json **document, error_report *error)
{
    byte_view holder;
    if (holder_split(text, key, document, &holder, error) < 0)
        return -1;
    if (holder.size > 0)
        *document = json_with(*document, "consolidated_metadata", json_new_verbatim(holder));
    return *document ? 0 : error_no_memory(error);
}

void zarr_node_clear(zarr_node *node)
{
    free(node->prefix);
    json_free(node->document);
    free(node->damage);
    buffer_free(&node->text);
    *node = (zarr_node){0};
}

uint64_t zarr_version_hash(const kv_version *version)
{
    return *version->tag ? hash_bytes(version->tag, strlen(version->tag)) : 0;
}

void node_remove_consolidated(json *document)
{
    json_free(json_detach(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    json_free(json_detach(document, "consolidated_metadata"));
}

kv_request *node_batch_add(node_batch *batch, kv_operation operation, const char *prefix,
                           const char *name, void *context, error_report *error)
{
    char *key = text_format(error, "%s%s", prefix, name);
    if (!key)
        return NULL;
    kv_request *request = &batch->requests[batch->count++];
    *request = (kv_request){.operation = operation,
                            .key = key,
                            .limit = MAX_DOCUMENT_SIZE,
                            .wants_latest = batch->count == 1,
                            .context = context};
    return request;
}

void node_batch_reset(node_batch *batch)
{
    kv_requests_free_with_keys(batch->requests, batch->count);
    batch->count = 0;
}

size_t node_batch_length(size_t remaining)
{
    return remaining < BATCH_SIZE ? remaining : BATCH_SIZE;
}
