/* A snapshot's nodes. All that is read of them later has been checked at the open. */
#include "storage/kv/reference/icechunk/internal.h"

#include <stdio.h>
#include <stdlib.h>

/* Fields of the tables Snapshot, NodeSnapshot, ArrayNodeData and ManifestRef. */
enum {
    SNAPSHOT_NODES = 2,
    NODE_ID = 0,
    NODE_PATH = 1,
    NODE_USER_DATA = 2,
    NODE_DATA_TYPE = 3,
    NODE_DATA = 4,
    ARRAY_MANIFESTS = 2,
    SHARE_ID = 0,
    SHARE_EXTENTS = 1,
};

enum {
    DATA_ARRAY = 1,
    DATA_GROUP = 2,
    EXTENT_SIZE = 8,
    LEAST_NODE_SIZE = 24,
};

static manifest_share read_share(flat_reader *flat, flat_vector manifests, size_t index)
{
    size_t table = flat_table_at(flat, manifests, index);
    manifest_share share = {flat_struct(flat, table, SHARE_ID, ID_SIZE),
                            flat_elements(flat, table, SHARE_EXTENTS, EXTENT_SIZE)};
    flat_require(flat, share.id.data && share.extents.start);
    return share;
}

/* `budget` bounds the work, since many nodes could share one long path or list. */
static int read_node(flat_reader *flat, size_t table, size_t *budget, snapshot_node *node,
                     error_report *error)
{
    byte_view path = flat_bytes(flat, table, NODE_PATH);
    uint64_t type = flat_number(flat, table, NODE_DATA_TYPE, 1);
    node->id = flat_struct(flat, table, NODE_ID, NODE_ID_SIZE);
    node->document = flat_bytes(flat, table, NODE_USER_DATA);
    node->is_array = type == DATA_ARRAY;
    if (node->is_array)
        node->manifests = flat_tables(flat, flat_table(flat, table, NODE_DATA), ARRAY_MANIFESTS);
    size_t cost = path.size + node->manifests.count;
    if (!flat_require(flat, node->id.data && node->document.data && cost <= *budget &&
                                (node->is_array || type == DATA_GROUP) && path.size > 0 &&
                                *path.data == '/' && !memchr(path.data, '\0', path.size)))
        return 0;
    *budget -= cost;
    for (size_t i = 0; i < node->manifests.count; i++)
        read_share(flat, node->manifests, i);
    /* The path's first slash makes room for the prefix's last. */
    if (!(node->prefix = calloc(path.size + 1, 1)))
        return error_no_memory(error);
    memcpy(node->prefix, path.data + 1, path.size - 1);
    if (path.size > 1 && flat_require(flat, kv_is_key(node->prefix)))
        node->prefix[path.size - 1] = '/';
    return 0;
}

static int compare_nodes(const void *a, const void *b)
{
    return strcmp(((const snapshot_node *)a)->prefix, ((const snapshot_node *)b)->prefix);
}

/* A new repository has no nodes, and an array may be made with no group above it. */
static int add_root(icechunk_snapshot *snapshot, error_report *error)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (!*snapshot->nodes[i].prefix)
            return 0;
    snapshot_node *root = &snapshot->nodes[snapshot->count++];
    root->document = view_of_text("{\"zarr_format\":3,\"node_type\":\"group\"}");
    return (root->prefix = text_format(error, "%s", "")) ? 0 : -1;
}

static int read_nodes(flat_reader *flat, icechunk_snapshot *snapshot, error_report *error)
{
    flat_vector nodes = flat_tables(flat, flat_root(flat), SNAPSHOT_NODES);
    size_t budget = flat->bytes.size;
    if (!flat_require(flat, nodes.count <= budget / LEAST_NODE_SIZE))
        return 0;
    if (!(snapshot->nodes = calloc(nodes.count + 1, sizeof *snapshot->nodes)))
        return error_no_memory(error);
    for (size_t i = 0; i < nodes.count && !flat->is_damaged; i++)
        if (read_node(flat, flat_table_at(flat, nodes, i), &budget,
                      &snapshot->nodes[snapshot->count++], error) < 0)
            return -1;
    if (flat->is_damaged)
        return 0;
    if (add_root(snapshot, error) < 0)
        return -1;
    qsort(snapshot->nodes, snapshot->count, sizeof *snapshot->nodes, compare_nodes);
    for (size_t i = 1; i < snapshot->count; i++)
        flat_require(flat, compare_nodes(&snapshot->nodes[i - 1], &snapshot->nodes[i]) != 0);
    return 0;
}

int snapshot_read(kv_store *home, const char *id, icechunk_snapshot *snapshot, error_report *error)
{
    char key[FILE_KEY_SIZE];
    (void)snprintf(key, sizeof key, "snapshots/%s", id);
    kv_request get = file_request(FILE_SNAPSHOT, key);
    get.status = kv_run(home, &get);
    if (file_unpack(home, &get, FILE_SNAPSHOT, &snapshot->bytes, error) < 0)
        return -1;
    flat_reader flat = {.bytes = buffer_view(&snapshot->bytes)};
    if (flat_require(&flat, file_has_own_id(&flat, key)) && read_nodes(&flat, snapshot, error) < 0)
        return -1;
    return flat.is_damaged ? file_refuse(home, key, error) : 0;
}

void snapshot_free(icechunk_snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++)
        free(snapshot->nodes[i].prefix);
    free(snapshot->nodes);
    buffer_free(&snapshot->bytes);
}

snapshot_node *snapshot_search(const icechunk_snapshot *snapshot, const char *prefix, size_t length)
{
    size_t low = 0;
    for (size_t high = snapshot->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(snapshot->nodes[middle].prefix, prefix, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return snapshot->nodes + low;
}

snapshot_node *snapshot_owner(const icechunk_snapshot *snapshot, const char *key)
{
    for (size_t length = 0;; length += strcspn(key + length, "/") + 1) {
        snapshot_node *node = snapshot_search(snapshot, key, length);
        bool is_last = !strchr(key + length, '/');
        if (node == snapshot->nodes + snapshot->count || strncmp(node->prefix, key, length) != 0)
            return NULL;
        if (!node->prefix[length] && (node->is_array || is_last))
            return node;
        if (is_last)
            return NULL;
    }
}

manifest_share snapshot_share(const icechunk_snapshot *snapshot, const snapshot_node *array,
                              size_t index)
{
    return read_share(&(flat_reader){.bytes = buffer_view(&snapshot->bytes)}, array->manifests,
                      index);
}

bool snapshot_covers(const icechunk_snapshot *snapshot, manifest_share share,
                     const chunk_position *position)
{
    flat_reader flat = {.bytes = buffer_view(&snapshot->bytes)};
    for (size_t axis = 0; axis < position->rank && axis < share.extents.count; axis++) {
        size_t extent = share.extents.start + axis * EXTENT_SIZE;
        if (position->at[axis] < flat_read(&flat, extent, 4) ||
            position->at[axis] >= flat_read(&flat, extent + 4, 4))
            return false;
    }
    return true;
}
