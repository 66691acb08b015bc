#include "storage/zarr/tree.h"

#include <stdlib.h>
#include <string.h>

enum {
    LISTS_AT_ONCE = 128,
    MOST_PROBES = 16
};

int zarr_tree_add(zarr_tree *tree, const char *parent, const char *name, error_report *error)
{
    if (array_reserve(&tree->nodes, &tree->capacity, tree->count + 1, sizeof *tree->nodes, error) <
        0)
        return -1;
    char *prefix = text_format(error, "%s%s%s", parent, name, *name ? "/" : "");
    if (prefix)
        tree->nodes[tree->count++] = (zarr_node){.prefix = prefix};
    return prefix ? 0 : -1;
}

void zarr_tree_free(zarr_tree *tree)
{
    while (tree->count > 0)
        zarr_node_clear(&tree->nodes[--tree->count]);
    free(tree->nodes);
    *tree = (zarr_tree){0};
}

/* Adds the members of some groups from `next` on, and moves `next` past them. */
static int add_members(kv_store *store, zarr_tree *tree, size_t *next, kv_request *lists,
                       error_report *error)
{
    size_t count = 0;
    for (; *next < tree->count && count < LISTS_AT_ONCE; ++*next) {
        const zarr_node *node = &tree->nodes[*next];
        if (node->document && !zarr_is_array(node->document))
            lists[count++] = (kv_request){.operation = KV_LIST, .key = node->prefix};
    }
    int status = kv_run_all(store, lists, count, error);
    for (kv_request *list = lists; list < lists + count; list++) {
        for (size_t i = 0; i < list->listing.count && status == 0; i++)
            if (list->listing.entries[i].is_prefix)
                status = zarr_tree_add(tree, list->key, list->listing.entries[i].name, error);
        kv_request_free(list);
    }
    return status;
}

int zarr_tree_read(kv_store *store, int format, const char *prefix, zarr_tree *tree,
                   error_report *error)
{
    kv_request *lists = malloc(LISTS_AT_ONCE * sizeof *lists);
    int status = lists ? zarr_tree_add(tree, prefix, "", error) : error_no_memory(error);
    for (size_t listed = 0, read = 0; status == 0 && listed < tree->count;) {
        status = zarr_nodes_read(store, format, tree->nodes + read, tree->count - read, error);
        read = tree->count;
        if (status == 0)
            status = add_members(store, tree, &listed, lists, error);
    }
    free(lists);
    return status;
}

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
