#include "command.h"
#include "storage/zarr/consolidated.h"
#include "store.h"

static int consolidate(named_store *store, void *context, error_report *error)
{
    (void)context;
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
    /* A copy without a damaged node would hide it from every reader that trusts the copy. */
    for (size_t i = 0; i < store->tree.count; i++)
        if (nodes[i].damage)
            return error_set(error, ERROR_CORRUPT, "%s", nodes[i].damage);

    /* Groups below the root keep a copy current only where they have one. */
    for (size_t i = store->tree.count; i-- > 0;) {
        consolidated_copy copy = {
            .store = store->keys, .format = store->format, .prefix = nodes[i].prefix};
        if (!nodes[i].document || zarr_is_array(nodes[i].document))
            continue;
        if (consolidated_read(&copy, NULL, error) < 0 ||
            ((i == 0 || copy.version.state != CONSOLIDATED_ABSENT) &&
             consolidated_rebuild(&copy, true, error) < 0))
            return -1;
    }
    return 0;
}

static int run(int count, char **words)
{
    const char *name = command_parse_store(count, words, NULL);
    return name ? store_apply(name, true, consolidate, NULL) : EXIT_USAGE;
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
