/* Removing a node's keys, and what a crash left of an earlier node (invariant 5). */
#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"
#include "storage/zarr/tree.h"

#include <stdlib.h>
#include <string.h>

static const char *last_name(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

static bool is_metadata_key(const char *key)
{
    return name_is_metadata(last_name(key));
}

/* Anything else under a prefix is someone's own file. */
static bool may_be_leftover(const char *key)
{
    const char *name = last_name(key);
    const char *position = name + (name[0] == 'c');
    return is_metadata_key(key) || name_is_stray(name) ||
           position[strspn(position, "0123456789.")] == '\0';
}

static int delete_listed(kv_store *store, const char *prefix, const kv_listing *listing,
                         bool (*wanted)(const char *key), error_report *error)
{
    char **keys = (char **)calloc(listing->count + 1, sizeof *keys);
    size_t count = 0;
    int result = keys ? 0 : error_no_memory(error);
    for (size_t i = 0; i < listing->count && result == 0; i++)
        if (wanted(listing->entries[i].name) &&
            !(keys[count++] = text_format(error, "%s%s", prefix, listing->entries[i].name)))
            result = -1;
    if (result == 0)
        result = kv_delete_keys(store, (const char *const *)keys, count, error);
    for (size_t i = 0; i < count; i++)
        free(keys[i]);
    free((void *)keys);
    return result;
}

/* The node at the prefix, and then each that the listing shows below it. */
static int read_listed(const model_file *file, const char *prefix, const kv_listing *listing,
                       zarr_tree *tree, error_report *error)
{
    int result = zarr_tree_add(tree, prefix, "", error);
    for (size_t i = 0; i < listing->count && result == 0; i++) {
        const char *key = listing->entries[i].name;
        if (!is_metadata_key(key) || last_name(key) == key)
            continue;
        char *path = text_format(error, "%.*s", (int)(last_name(key) - key - 1), key);
        result = path ? zarr_tree_add(tree, prefix, path, error) : -1;
        free(path);
    }
    return result ? -1
                  : zarr_nodes_read(file->store, file->format, tree->nodes, tree->count, error);
}

/* A node at the top, or one below that another program put there, is no leftover of ours. */
static bool is_in_use(const zarr_tree *tree)
{
    for (const zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++)
        if (node->damage || (node->document && (node == tree->nodes || !hints_of(node->document))))
            return true;
    return false;
}

static int clear_listed(model_object *object, const char *prefix, const kv_listing *listing,
                        const zarr_tree *tree, error_report *error)
{
    kv_store *store = object->file->store;
    bool is_new_group = object->group && !object->stored_in;
    if (is_in_use(tree)) {
        if (!is_new_group || tree->nodes->damage || zarr_is_array(tree->nodes->document))
            return error_set(error, ERROR_EXISTS, "another program has created /%s", prefix);
        object->group->is_listed = object->group->is_loaded = false;
        return 0;
    }
    for (size_t i = 0; i < listing->count; i++) {
        if (may_be_leftover(listing->entries[i].name))
            continue;
        if (object->stored_in || (object->dataset && object->dataset->has_elements))
            return error_set(error, ERROR_EXISTS,
                             "%s%s is in the way, and is not part of the store", prefix,
                             listing->entries[i].name);
        /* A draft cannot be renamed onto the file, so its chunks go beside it. */
        draft_end(object);
        return delete_listed(store, prefix, listing, may_be_leftover, error);
    }
    return is_new_group ? delete_listed(store, prefix, listing, may_be_leftover, error)
                        : kv_delete_prefix(store, prefix, error);
}

/* No directory can have a file's name, and finding that out in the flush would stop all of it. */
static int check_name_is_no_file(kv_store *store, const char *prefix, error_report *error)
{
    if (kv_is_remote(store))
        return 0;
    char *key = text_format(error, "%.*s", (int)strlen(prefix) - 1, prefix);
    kv_request request = {.operation = KV_STAT, .key = key};
    int result = key ? kv_run_all(store, &request, 1, error) : -1;
    if (result == 0 && request.status == KV_OK)
        result =
            error_set(error, ERROR_EXISTS, "%s is in the way, and is not part of the store", key);
    kv_request_free(&request);
    free(key);
    return result;
}

/* Another writer stores a group's document before anything under it, so keys that were listed
 * before the document was found missing are not that writer's. */
int removal_clear_prefix(model_object *object, const char *prefix, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = prefix};
    zarr_tree tree = {0};
    int result = kv_run_all(object->file->store, &list, 1, error);
    if (result == 0 && list.listing.count == 0)
        result = check_name_is_no_file(object->file->store, prefix, error);
    if (result == 0 && list.listing.count > 0 &&
        (read_listed(object->file, prefix, &list.listing, &tree, error) ||
         clear_listed(object, prefix, &list.listing, &tree, error)))
        result = -1;
    zarr_tree_free(&tree);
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

/* Nodes that a crash leaves may show again, so none may outlast its chunks. */
static int delete_documents(kv_store *store, const char *prefix, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = prefix};
    int result = kv_run_all(store, &list, 1, error) ||
                 delete_listed(store, prefix, &list.listing, is_metadata_key, error);
    kv_request_free(&list);
    return result ? -1 : 0;
}

static int delete_keys_of(const model_object *object, error_report *error)
{
    kv_store *store = object->file->store;
    char *prefix = placement_prefix(object, error);
    int result = !prefix || (object->group && delete_documents(store, prefix, error)) ||
                 kv_delete_prefix(store, prefix, error);
    free(prefix);
    return result ? -1 : 0;
}

int removal_finish(model_object *object, bool delete_keys, error_report *error)
{
    if (object->dataset && object->dataset->is_draft) {
        placement_leave(object);
        return draft_delete(object, error);
    }
    if (object->dataset)
        dataset_close_chunks(object);
    if (object->stored_in && delete_keys && !team_follows(object->file) &&
        delete_keys_of(object, error)) {
        /* What is left is cleared when the name is next used. */
        children_get(object->stored_in, object->stored_name)->object = NULL;
        return -1;
    }
    placement_leave(object);
    return 0;
}
