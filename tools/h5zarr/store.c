#include "store.h"
#include "command.h"
#include "setup.h"
#include "storage/kv/location.h"
#include "storage/zarr/consolidated.h"

#include <string.h>

kv_settings store_settings(const model_options *options, bool writable)
{
    return (kv_settings){.writable = writable,
                         .sync = options->sync,
                         .anonymous = options->anonymous,
                         .connections = options->connections};
}

static int open_keys(const location_info *location, bool writable, named_store *store,
                     error_report *error)
{
    model_options *options = &store->options;
    if (location->kind == LOCATION_MISSING)
        return error_set(error, ERROR_NOT_FOUND, "%s does not exist", location->target);
    if (location->kind == LOCATION_FILE)
        return error_set(error, ERROR_INVALID, "%s is a file, not a Zarr store", location->target);
    if (options_parse(setup_options(), options, error) < 0)
        return error_wrap(error, "HDF5_VOL_CONNECTOR");
    kv_settings settings = store_settings(options, writable);
    return kv_open(location->target, &settings, &store->keys, error);
}

static int read_root(named_store *store, error_report *error)
{
    if (zarr_tree_add(&store->tree, "", "", error) < 0)
        return -1;
    zarr_node *root = store->tree.nodes;
    for (store->format = 3; store->format >= 2; store->format--) {
        if (zarr_nodes_read(store->keys, store->format, root, 1, error) < 0)
            return -1;
        const json *hints = json_get(json_get(root->document, "attributes"), "_nc_hdf5");
        store->is_truncated = json_is_true(json_get(hints, "clearing"));
        if (root->document || root->damage)
            return 0;
    }
    return error_set(error, ERROR_NOT_FOUND,
                     "%s is not a Zarr store: it has no zarr.json, .zgroup or .zarray",
                     kv_location(store->keys));
}

int store_open(const char *name, bool writable, named_store *store, error_report *error)
{
    location_info location;
    *store = (named_store){0};
    if (location_inspect(name, &location, error) < 0)
        return -1;
    int status = open_keys(&location, writable, store, error);
    free(location.target);
    return status < 0 ? -1 : read_root(store, error);
}

static int add_entries(zarr_tree *tree, const json *entries, error_report *error)
{
    for (const json *entry = json_first(entries); entry; entry = json_next(entry)) {
        if (!*json_key(entry))
            continue;
        if (zarr_tree_add(tree, "", json_key(entry), error) < 0)
            return -1;
        if (!(tree->nodes[tree->count - 1].document = json_copy(entry)))
            return error_no_memory(error);
    }
    return 0;
}

static int compare_nodes(const void *a, const void *b)
{
    return strcmp(((const zarr_node *)a)->prefix, ((const zarr_node *)b)->prefix);
}

int store_read_tree(named_store *store, bool may_trust, error_report *error)
{
    consolidated_copy copy = {.store = store->keys, .format = store->format, .prefix = ""};
    json *entries = NULL;
    if (store->is_truncated)
        return 0;
    int status = may_trust && store->options.consolidated && kv_is_remote(store->keys)
                     ? consolidated_read(&copy, &entries, error)
                     : 0;
    if (entries) {
        status = add_entries(&store->tree, entries, error);
    } else if (status == 0) {
        zarr_tree_free(&store->tree);
        status = zarr_tree_read(store->keys, store->format, "", &store->tree, error);
    }
    json_free(entries);
    if (status == 0)
        qsort(store->tree.nodes, store->tree.count, sizeof *store->tree.nodes, compare_nodes);
    return status;
}

void store_close(named_store *store)
{
    zarr_tree_free(&store->tree);
    kv_close(store->keys);
    kv_shutdown();
}

int store_apply(const char *name, bool writable, store_action action, void *context)
{
    error_report error;
    named_store store;
    int status = store_open(name, writable, &store, &error);
    if (status == 0)
        status = action(&store, context, &error);
    store_close(&store);
    return status < 0 ? command_fail(&error) : EXIT_SUCCESS;
}
