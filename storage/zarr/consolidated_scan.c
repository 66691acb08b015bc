/* Finds the nodes below a group. */
#include "storage/zarr/consolidated.h"
#include "storage/zarr/tree.h"

#include <string.h>

enum {
    MOST_PROBES = 16
};

static bool holds_node(const kv_listing *listing, int format)
{
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->entries[i].name;
        if (format == 3 ? strcmp(name, "zarr.json") == 0
                        : strcmp(name, ".zarray") == 0 || strcmp(name, ".zgroup") == 0)
            return true;
    }
    return false;
}

int zarr_finds_node_below(kv_store *store, int format, const char *prefix, bool *found,
                          error_report *error)
{
    zarr_tree queue = {0};
    int result = zarr_tree_add(&queue, prefix, "", error);
    *found = false;
    for (size_t at = 0; result == 0 && at < queue.count && !*found; at++) {
        kv_request list = {.operation = KV_LIST, .key = queue.nodes[at].prefix};
        result = kv_run_all(store, &list, 1, error);
        *found = at > 0 && holds_node(&list.listing, format);
        for (size_t i = 0, added = 0; i < list.listing.count && result == 0; i++)
            if (list.listing.entries[i].is_prefix && queue.count < MOST_PROBES &&
                added++ < MOST_PROBES / 4)
                result = zarr_tree_add(&queue, list.key, list.listing.entries[i].name, error);
        kv_request_free(&list);
    }
    zarr_tree_free(&queue);
    return result;
}

int consolidated_scan(const consolidated_copy *copy, json **entries, error_report *error)
{
    zarr_tree tree = {0};
    *entries = json_new_object();
    int result = *entries ? zarr_tree_read(copy->store, copy->format, copy->prefix, &tree, error)
                          : error_no_memory(error);
    for (size_t i = 0; i < tree.count && result == 0; i++) {
        json *document = tree.nodes[i].document;
        char *path = tree.nodes[i].prefix + strlen(copy->prefix);
        tree.nodes[i].document = NULL;
        if (*path)
            path[strlen(path) - 1] = '\0';
        if (document)
            result = json_set(*entries, path, document, error);
    }
    zarr_tree_free(&tree);
    if (result) {
        json_free(*entries);
        *entries = NULL;
    }
    return result;
}
