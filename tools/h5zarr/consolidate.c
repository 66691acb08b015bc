#include "core/command.h"
#include "core/store.h"
#include "storage/zarr/consolidated.h"

static int consolidate(named_store *store, void *context, error_report *error)
{
    bool *is_left = context;
    if (store_read_tree(store, false, error) < 0)
        return -1;
    const zarr_node *nodes = store->tree.nodes;
    if (zarr_is_array(nodes->document))
        return error_set(error, ERROR_INVALID,
                         "%s is one array, and only a group can be consolidated",
                         kv_location(store->keys));
    if (store->is_truncated)
        return error_set(error, ERROR_CORRUPT,
                         "%s was being truncated; h5zarr check --clean finishes that",
                         kv_location(store->keys));
    /* Consolidated metadata leaves a damaged node out, and so would hide it from readers. */
    for (size_t i = 0; i < store->tree.count; i++)
        if (nodes[i].damage)
            return error_set(error, ERROR_CORRUPT, "%s", nodes[i].damage);

    /* A group below the root is consolidated again only if it was before. */
    for (size_t i = store->tree.count; i-- > 0;) {
        consolidated_group copy = {
            .store = store->keys, .format = store->root.format, .prefix = nodes[i].prefix};
        if (!nodes[i].document || zarr_is_array(nodes[i].document))
            continue;
        if (consolidated_read(&copy, NULL, error) < 0 ||
            ((i == 0 || copy.version.state != CONSOLIDATED_ABSENT) &&
             consolidated_rebuild(&copy, error) < 0))
            return -1;
        *is_left |= copy.version.state == CONSOLIDATED_WITHDRAWN;
    }
    return 0;
}

static int run(int count, char **words)
{
    const char *name = command_parse_store(count, words, NULL);
    if (!name)
        return EXIT_USAGE;
    error_report error;
    bool is_left = false;
    int status = store_apply(name, KV_WRITE, consolidate, &is_left, &error);
    if (status == 0 && is_left)
        (void)fputs("h5zarr: another program is writing to the store, and will consolidate it when "
                    "it closes\n",
                    stderr);
    return command_exit_code(status, &error);
}

const command consolidate_command = {
    "consolidate", "write a store's consolidated metadata anew",
    "Usage: h5zarr consolidate STORE\n\n"
    "Copies the metadata of every group and array into the store's root, so that readers open it\n"
    "in one request. The connector keeps that copy current; run this after another program has\n"
    "changed the store without doing so.\n\n"
    "Example:\n"
    "  h5zarr consolidate s3://bucket/run.zarr\n",
    run};
