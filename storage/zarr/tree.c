#include "storage/zarr/tree.h"

#include <stdlib.h>
#include <string.h>

enum {
    LISTS_AT_ONCE = 128,
    LOCAL_READS = 16,
    MOST_PROBES = 16 /* listings that zarr_finds_node_below may make */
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

/* Adds a node for each prefix in a listing, but no more than `most`. */
static int add_listed(zarr_tree *tree, const kv_request *list, size_t most, error_report *error)
{
    for (size_t i = 0; i < list->listing.count && most > 0; i++) {
        if (!list->listing.entries[i].is_prefix)
            continue;
        if (zarr_tree_add(tree, list->key, list->listing.entries[i].name, error) < 0)
            return -1;
        most--;
    }
    return 0;
}

/* Lists one batch of the groups from `next` to `end`, adds their members, and moves `next` past
 * them. */
static int add_members(kv_store *store, zarr_tree *tree, size_t *next, size_t end,
                       error_report *error)
{
    kv_request *lists = malloc(LISTS_AT_ONCE * sizeof *lists);
    if (!lists)
        return error_no_memory(error);
    size_t count = 0;
    for (; *next < end && count < LISTS_AT_ONCE; ++*next) {
        const zarr_node *node = &tree->nodes[*next];
        if (node->document && !zarr_is_array(node->document))
            lists[count++] = (kv_request){.operation = KV_LIST, .key = node->prefix};
    }
    int status = -1;
    if (kv_run_all(store, lists, count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++)
        if (add_listed(tree, &lists[i], SIZE_MAX, error) < 0)
            goto done;
    status = 0;
done:
    while (count > 0)
        kv_request_free(&lists[--count]);
    free(lists);
    return status;
}

int zarr_tree_read(kv_store *store, int format, const char *prefix, zarr_tree *tree,
                   error_report *error)
{
    if (zarr_tree_add(tree, prefix, "", error) < 0)
        return -1;
    for (size_t listed = 0, read = 0; listed < tree->count;) {
        if (zarr_nodes_read(store, format, tree->nodes + read, tree->count - read, error) < 0)
            return -1;
        read = tree->count;
        if (add_members(store, tree, &listed, tree->count, error) < 0)
            return -1;
    }
    return 0;
}

int zarr_tree_visit(kv_store *store, int format, zarr_tree *tree,
                    int (*visit)(void *context, zarr_node *node, error_report *error),
                    void *context, error_report *error)
{
    size_t most = kv_capabilities_of(store).has_latency ? LISTS_AT_ONCE : LOCAL_READS;
    for (size_t done = 0, end; done < tree->count; done = end) {
        end = tree->count - done < most ? tree->count : done + most;
        if (zarr_nodes_read(store, format, tree->nodes + done, end - done, error) < 0 ||
            add_members(store, tree, &(size_t){done}, end, error) < 0)
            return -1;
        for (size_t i = done; i < end; i++) {
            if (visit(context, &tree->nodes[i], error) < 0)
                return -1;
            zarr_node_clear(&tree->nodes[i]);
        }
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

/* Lists one prefix of the queue, and queues a few of those below it. */
static int probe(kv_store *store, int format, zarr_tree *queue, size_t at, bool *found,
                 error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = queue->nodes[at].prefix};
    size_t room = MOST_PROBES - queue->count,
           most = room < MOST_PROBES / 4 ? room : MOST_PROBES / 4;
    int status =
        kv_run_all(store, &list, 1, error) < 0 ? -1 : add_listed(queue, &list, most, error);
    *found = at > 0 && holds_node(&list.listing, format);
    kv_request_free(&list);
    return status;
}

int zarr_finds_node_below(kv_store *store, int format, const char *prefix, bool *found,
                          error_report *error)
{
    int status = -1;
    zarr_tree queue = {0};
    *found = false;
    if (zarr_tree_add(&queue, prefix, "", error) < 0)
        goto done;
    for (size_t at = 0; at < queue.count && !*found; at++)
        if (probe(store, format, &queue, at, found, error) < 0)
            goto done;
    status = 0;
done:
    zarr_tree_free(&queue);
    return status;
}
