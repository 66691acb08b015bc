/* Removing a node's keys, and what a crash left of an earlier node (invariant 5). */
#include "storage/model/hierarchy.h"
#include "storage/model/name.h"

#include <stdlib.h>
#include <string.h>

static bool is_metadata_key(const char *key)
{
    const char *slash = strrchr(key, '/');
    return name_is_metadata(slash ? slash + 1 : key);
}

static int delete_listed(kv_store *store, const char *prefix, const kv_listing *listing,
                         bool metadata_only, error_report *error)
{
    char **keys = (char **)calloc(listing->count + 1, sizeof *keys);
    size_t count = 0;
    int result = keys ? 0 : error_no_memory(error);
    for (size_t i = 0; i < listing->count && result == 0; i++)
        if ((!metadata_only || is_metadata_key(listing->entries[i].name)) &&
            !(keys[count++] = text_format(error, "%s%s", prefix, listing->entries[i].name)))
            result = -1;
    if (result == 0)
        result = kv_delete_keys(store, (const char *const *)keys, count, error);
    for (size_t i = 0; i < count; i++)
        free(keys[i]);
    free((void *)keys);
    return result;
}

/* Another writer stores a group's document before anything under it, so keys that were
 * listed before the document was found missing are leftovers. */
int removal_clear_prefix(model_object *object, const char *prefix, error_report *error)
{
    kv_store *store = object->file->store;
    kv_request list = {.operation = KV_LIST_ALL, .key = prefix};
    zarr_node node = {0};
    int result = kv_run_all(store, &list, 1, error);
    if (result || list.listing.count == 0)
        goto done;
    node.prefix = text_format(error, "%s", prefix);
    result = node.prefix ? zarr_nodes_read(store, object->file->format, &node, 1, error) : -1;
    if (result)
        goto done;

    if (!node.document && !node.damage)
        result = object->group && !object->stored_in
                     ? delete_listed(store, prefix, &list.listing, false, error)
                     : kv_delete_prefix(store, prefix, error);
    else if (object->group && !object->stored_in && node.document && !zarr_is_array(node.document))
        object->group->is_listed = object->group->is_loaded = false;
    else
        result = error_set(error, ERROR_EXISTS, "another program has created /%s", prefix);
done:
    zarr_node_clear(&node);
    kv_request_free(&list);
    return result;
}

int removal_unpublish(model_object *object, error_report *error)
{
    model_file *file = object->file;
    if (!object->is_stored)
        return 0;
    char *prefix = placement_prefix(object, error);
    int result = -1;
    if (prefix && (!object->is_published ||
                   !copies_before_delete(object->stored_in, object->stored_name, error)))
        result =
            team_follows(file) ? 0 : zarr_node_delete(file->store, file->format, prefix, error);
    if (result == 0)
        object->is_stored = object->is_published = false;
    free(prefix);
    return result;
}

/* Under another program's group, nodes that a crash left would show, so none may outlast its
 * chunks. */
static int delete_documents(kv_store *store, const char *prefix, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = prefix};
    int result = kv_run_all(store, &list, 1, error) ||
                 delete_listed(store, prefix, &list.listing, true, error);
    kv_request_free(&list);
    return result ? -1 : 0;
}

static int delete_keys_of(const model_object *object, error_report *error)
{
    kv_store *store = object->file->store;
    char *prefix = placement_prefix(object, error);
    int result = !prefix ||
                 (object->group && group_is_foreign(object->stored_in) &&
                  delete_documents(store, prefix, error)) ||
                 kv_delete_prefix(store, prefix, error);
    free(prefix);
    return result ? -1 : 0;
}

int removal_finish(model_object *object, bool delete_keys, error_report *error)
{
    if (object->dataset && object->dataset->chunks) {
        gather_settle(object->dataset->chunks);
        gather_array_close(object->dataset->chunks);
        object->dataset->chunks = NULL;
    }
    if (object->stored_in && delete_keys && !team_follows(object->file) &&
        delete_keys_of(object, error)) {
        /* What is left is cleared when the name is next used. */
        children_get(object->stored_in, object->stored_name)->object = NULL;
        return -1;
    }
    placement_leave(object);
    return 0;
}
