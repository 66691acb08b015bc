/* Takes the hints out of a store. */
#include "common/limits.h"
#include "result/plain.h"
#include "storage/model/format/hints.h"
#include "storage/zarr/tree.h"

#include <stdlib.h>

static void strip_attributes(json *attributes)
{
    hints_remove(attributes, HINTS_ATTRIBUTE);
}

static void strip_node(json *document)
{
    hints_remove(document, HINTS_FIELD);
    strip_attributes(json_get(document, "attributes"));
}

static void strip_consolidated(json *holder, void (*strip_entry)(json *entry))
{
    hints_remove(holder, "nonce");
    hints_remove(holder, "head_crc32");
    for (json *entry = json_first(json_get(holder, "metadata")); entry; entry = json_next(entry))
        strip_entry(entry);
}

/* The context is the key. */
static kv_decision strip_document(void *context, const byte_view *current, byte_buffer *replacement,
                                  error_report *error)
{
    const char *name = kv_last_name(context);
    json *document = NULL;
    if (!current)
        return KV_CHANGE_KEEP;
    if (json_parse(*current, &document, error) < 0)
        return KV_CHANGE_FAILED;
    if (strcmp(name, "zarr.json") == 0) {
        strip_node(document);
        strip_consolidated(json_get(document, "consolidated_metadata"), strip_node);
    } else if (strcmp(name, ".zmetadata") == 0) {
        strip_consolidated(document, strip_attributes);
    } else {
        strip_attributes(document);
    }
    int status = json_print(document, replacement, error);
    json_free(document);
    return status < 0 ? KV_CHANGE_FAILED : KV_CHANGE_REPLACE;
}

int plain_strip(kv_store *store, int format, error_report *error)
{
    zarr_tree tree = {0};
    kv_request *requests = NULL;
    size_t count = 0;
    int status = -1;
    if (zarr_tree_read(store, format, "", &tree, error) < 0)
        goto done;
    if (!(requests = calloc(tree.count + 1, sizeof *requests))) {
        (void)error_no_memory(error);
        goto done;
    }
    for (; count < tree.count + (format == 2); count++) {
        char *key = count == tree.count ? text_format(error, ".zmetadata")
                                        : text_format(error, "%s%s", tree.nodes[count].prefix,
                                                      format == 2 ? ".zattrs" : "zarr.json");
        if (!key)
            goto done;
        requests[count] = (kv_request){KV_UPDATE, key, .limit = MAX_DOCUMENT_SIZE,
                                       .change = strip_document, .context = key};
    }
    status = kv_run_all(store, requests, count, error);
done:
    kv_requests_free_with_keys(requests, count);
    free(requests);
    zarr_tree_free(&tree);
    return status;
}
