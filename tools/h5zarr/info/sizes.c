/* The stored bytes and objects of a store and its nodes, from one listing. */
#include "info/info.h"

#include <stdlib.h>
#include <string.h>

typedef struct stored_size {
    uint64_t objects;
    uint64_t bytes;
} stored_size;

/* The first entry that does not sort before the prefix. */
static const struct kv_entry *first_under(const kv_listing *keys, const char *prefix)
{
    size_t low = 0, high = keys->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(keys->entries[middle].name, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return keys->entries + low;
}

static bool is_document(const char *name)
{
    const char *const *known = zarr_metadata_names;
    while (*known && strcmp(*known, name) != 0)
        known++;
    return *known != NULL;
}

static stored_size size_under(const kv_listing *keys, const char *prefix, bool with_documents)
{
    stored_size size = {0};
    size_t length = strlen(prefix);
    for (const struct kv_entry *key = keys->count ? first_under(keys, prefix) : NULL;
         key && key < keys->entries + keys->count && strncmp(key->name, prefix, length) == 0; key++)
        if (!key->is_prefix && (with_documents || !is_document(key->name + length))) {
            size.objects++;
            size.bytes += key->size;
        }
    return size;
}

static int add_size(json *facts, stored_size size, error_report *error)
{
    if (json_set(facts, "objects", json_new_uint64(size.objects), error) < 0)
        return -1;
    return json_set(facts, "stored_bytes", json_new_uint64(size.bytes), error);
}

static int add_node_size(const kv_listing *keys, json *node, error_report *error)
{
    const char *path = json_text(json_get(node, "path")) + 1;
    char *prefix = text_format(error, "%s%s", path, *path ? "/" : "");
    bool is_array = json_is_text(json_get(node, "kind"), "array");
    int status = prefix ? add_size(node, size_under(keys, prefix, !is_array), error) : -1;
    free(prefix);
    return status;
}

int info_add_sizes(const named_store *store, json *facts, error_report *error)
{
    if (!kv_capabilities_of(store->keys).can_list)
        return error_set(error, ERROR_UNSUPPORTED, "--sizes needs a listing, and %s gives none",
                         kv_location(store->keys));
    kv_request request = {.operation = KV_LIST_ALL, .key = ""};
    int status = -1;
    if (kv_run_all(store->keys, &request, 1, error) < 0 ||
        add_size(facts, size_under(&request.listing, "", true), error) < 0)
        goto done;
    for (json *node = json_first(json_get(facts, "nodes")); node; node = json_next(node))
        if (add_node_size(&request.listing, node, error) < 0)
            goto done;
    status = 0;
done:
    kv_request_free(&request);
    return status;
}
