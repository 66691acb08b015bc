#include "core/store.h"

#include "core/setup.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/kv/resolver/wrapper.h"

#include <stdlib.h>
#include <string.h>

static int open_keys(const resolved_name *name, kv_mode mode, named_store *store,
                     error_report *error)
{
    if (name->kind == RESOLVED_NOTHING)
        return error_set(error, ERROR_NOT_FOUND, "%s does not exist", name->target);
    if (name->kind == RESOLVED_FILE)
        return error_set(error, ERROR_INVALID, "%s is a file, not a Zarr store", name->target);
    if (options_parse(setup_options(), &store->options, error) < 0)
        return error_wrap(error, "HDF5_VOL_CONNECTOR");
    store->options.locking = options_locking(KV_LOCK_IF_SUPPORTED);
    kv_settings settings = options_store_settings(&store->options);
    return resolver_open(name->target, mode, &settings, &store->keys, error);
}

static int read_root(named_store *store, error_report *error)
{
    if (zarr_root_find(&store->keys, ZARR_ROOT_WITH_ENTRIES, &store->root, error) < 0)
        return -1;
    if (store->root.format == 0)
        return zarr_root_missing(kv_location(store->keys), error);
    const json *hints = json_get(json_get(store->root.node.document, "attributes"), "_nc_hdf5");
    store->is_truncated = json_is_true(json_get(hints, "clearing"));
    return 0;
}

static int find_root(named_store *store, error_report *error)
{
    while (read_root(store, error) < 0) {
        zarr_root_clear(&store->root);
        if (resolver_fall_back(&store->keys, error) < 0)
            return -1;
    }
    return 0;
}

int store_apply(const char *name, kv_mode mode, store_action action, void *context,
                error_report *error)
{
    named_store store = {0};
    resolved_name resolved = {0};
    int status = -1;
    if ((mode != KV_READ && resolver_check_writable(name, error) < 0) ||
        resolver_inspect(name, &resolved, error) < 0 ||
        open_keys(&resolved, mode, &store, error) < 0 || find_root(&store, error) < 0)
        goto done;
    status = action(&store, context, error);
done:
    free(resolved.target);
    zarr_tree_free(&store.tree);
    zarr_root_clear(&store.root);
    return kv_close(store.keys, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

static int add_node(zarr_tree *tree, const char *path, const json *document, error_report *error)
{
    if (zarr_tree_add(tree, "", path, error) < 0)
        return -1;
    tree->nodes[tree->count - 1].document = json_copy(document);
    return tree->nodes[tree->count - 1].document ? 0 : error_no_memory(error);
}

static int add_entries(zarr_tree *tree, const zarr_root *root, error_report *error)
{
    if (add_node(tree, "", root->node.document, error) < 0)
        return -1;
    for (const json *entry = json_first(root->entries); entry; entry = json_next(entry))
        if (*json_key(entry) && add_node(tree, json_key(entry), entry, error) < 0)
            return -1;
    return 0;
}

static int compare_nodes(const void *a, const void *b)
{
    return strcmp(((const zarr_node *)a)->prefix, ((const zarr_node *)b)->prefix);
}

int store_read_tree(named_store *store, bool may_trust, error_report *error)
{
    zarr_root *root = &store->root;
    kv_capabilities capabilities = kv_capabilities_of(store->keys);
    if (store->is_truncated)
        return add_node(&store->tree, "", root->node.document, error);
    if (!may_trust || !store->options.consolidated || !root->node.document ||
        !capabilities.has_latency || capabilities.is_amended) {
        json_free(root->entries);
        root->entries = NULL;
    }
    if ((root->entries ? add_entries(&store->tree, root, error)
                       : zarr_tree_read(store->keys, root->format, "", &store->tree, error)) < 0)
        return -1;
    qsort(store->tree.nodes, store->tree.count, sizeof *store->tree.nodes, compare_nodes);
    return 0;
}
