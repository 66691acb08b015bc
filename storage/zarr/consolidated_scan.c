/* Finds the nodes below a group, a level at a time. */
#include "storage/zarr/consolidated.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_PROBES = 16
};

typedef struct node_list {
    zarr_node *nodes;
    size_t count;
    size_t capacity;
} node_list;

static int list_add(node_list *list, const char *prefix, const char *name, error_report *error)
{
    if (array_reserve(&list->nodes, &list->capacity, list->count + 1, sizeof(zarr_node), error))
        return -1;
    char *joined = text_format(error, "%s%s%s", prefix, name, *name ? "/" : "");
    if (!joined)
        return -1;
    list->nodes[list->count++] = (zarr_node){.prefix = joined};
    return 0;
}

static void list_free(node_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        zarr_node_clear(&list->nodes[i]);
    free(list->nodes);
}

static bool is_group(const zarr_node *node)
{
    return node->document && !zarr_is_array(node->document);
}

static int list_children(kv_store *store, const node_list *level, node_list *children,
                         error_report *error)
{
    size_t count = 0;
    for (size_t i = 0; i < level->count; i++)
        count += is_group(&level->nodes[i]);
    kv_request *requests = calloc(count + 1, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    for (size_t i = 0, at = 0; i < level->count; i++)
        if (is_group(&level->nodes[i]))
            requests[at++] = (kv_request){.operation = KV_LIST, .key = level->nodes[i].prefix};

    int result = kv_run_all(store, requests, count, error);
    for (size_t i = 0; i < count; i++) {
        const kv_listing *listing = &requests[i].listing;
        for (size_t j = 0; j < listing->count && result == 0; j++)
            if (listing->entries[j].is_prefix)
                result = list_add(children, requests[i].key, listing->entries[j].name, error);
        kv_request_free(&requests[i]);
    }
    free(requests);
    return result;
}

static int enter_level(node_list *level, size_t prefix_length, json *entries, error_report *error)
{
    for (zarr_node *node = level->nodes; node < level->nodes + level->count; node++) {
        json *document = node->document;
        char *path = node->prefix + prefix_length;
        node->document = NULL;
        if (*path)
            path[strlen(path) - 1] = '\0';
        if (document && json_set(entries, path, document, error))
            return -1;
    }
    return 0;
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
    node_list queue = {0};
    int result = list_add(&queue, prefix, "", error);
    *found = false;
    for (size_t at = 0; result == 0 && at < queue.count && !*found; at++) {
        kv_request list = {.operation = KV_LIST, .key = queue.nodes[at].prefix};
        result = kv_run_all(store, &list, 1, error);
        *found = at > 0 && holds_node(&list.listing, format);
        for (size_t i = 0, added = 0; i < list.listing.count && result == 0; i++)
            if (list.listing.entries[i].is_prefix && queue.count < MOST_PROBES &&
                added++ < MOST_PROBES / 4)
                result = list_add(&queue, list.key, list.listing.entries[i].name, error);
        kv_request_free(&list);
    }
    list_free(&queue);
    return result;
}

int consolidated_scan(const consolidated_copy *copy, json **entries, error_report *error)
{
    node_list level = {0};
    *entries = json_new_object();
    int result = *entries ? list_add(&level, copy->prefix, "", error) : error_no_memory(error);
    while (result == 0 && level.count > 0) {
        node_list children = {0};
        if (zarr_nodes_read(copy->store, copy->format, level.nodes, level.count, error) ||
            list_children(copy->store, &level, &children, error) ||
            enter_level(&level, strlen(copy->prefix), *entries, error))
            result = -1;
        list_free(&level);
        level = children;
    }
    list_free(&level);
    if (result) {
        json_free(*entries);
        *entries = NULL;
    }
    return result;
}
