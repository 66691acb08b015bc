#include "storage/model/save/leftovers.h"

#include "storage/model/format/contents.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/zarr/tree.h"

#include <stdlib.h>
#include <string.h>

static bool is_metadata_key(const char *key)
{
    return name_is_metadata(kv_last_name(key));
}

/* Anything else under a prefix is someone's own file. */
static bool may_be_leftover(const char *key, int format)
{
    return is_metadata_key(key) || name_is_stray(kv_last_name(key)) ||
           contents_ends_as_chunk(key, format);
}

static int delete_listed(kv_store *store, const char *prefix, const kv_listing *listing, int format,
                         error_report *error)
{
    int status = -1;
    size_t count = 0;
    char **keys = (char **)calloc(listing->count + 1, sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    for (size_t i = 0; i < listing->count; i++) {
        const char *key = listing->entries[i].name;
        if (may_be_leftover(key, format) &&
            !(keys[count++] = text_format(error, "%s%s", prefix, key)))
            goto done;
    }
    status = kv_delete_keys(store, (const char *const *)keys, count, error);
done:
    for (size_t i = 0; i < count; i++)
        free(keys[i]);
    free((void *)keys);
    return status;
}

/* The node at the prefix, and then each that the listing shows below it. */
static int read_listed(const model_file *file, const char *prefix, const kv_listing *listing,
                       zarr_tree *tree, error_report *error)
{
    if (zarr_tree_add(tree, prefix, "", error) < 0)
        return -1;
    for (size_t i = 0; i < listing->count; i++) {
        const char *key = listing->entries[i].name;
        if (!is_metadata_key(key) || kv_last_name(key) == key)
            continue;
        char *path = text_format(error, "%.*s", (int)(kv_last_name(key) - key - 1), key);
        int status = path ? zarr_tree_add(tree, prefix, path, error) : -1;
        free(path);
        if (status < 0)
            return -1;
    }
    return zarr_nodes_read(file->store, file->format, tree->nodes, tree->count, error);
}

/* A node at the top, or one below that another program put there, is no leftover of ours. */
static bool is_in_use(const zarr_tree *tree)
{
    for (const zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++)
        if (node->damage || (node->document && (node == tree->nodes || !hints_of(node->document))))
            return true;
    return false;
}

/* Whether keys are to be moved onto the prefix. */
static bool moves_onto(const model_object *object, const char *prefix)
{
    if (object->life == LIFE_STAGED && object->dataset->has_staging_prefix)
        return true;
    char *own = object->stored_in ? object_prefix(object, ERROR_IGNORED) : NULL;
    bool is_there = own && strcmp(own, prefix) == 0;
    free(own);
    return !is_there && (object->stored_in || object->life == LIFE_STAGED);
}

static int clear_listed(model_object *object, const char *prefix, const kv_listing *listing,
                        const zarr_tree *tree, bool deletes, error_report *error)
{
    kv_store *store = object->file->store;
    bool is_new_group = object->group && !object->stored_in;
    /* A Zarr 2 chunk's key is only a number, which may be a user's file, and does a group no harm.
     */
    int format = is_new_group ? 3 : object->file->format;
    if (is_in_use(tree)) {
        if (!is_new_group || tree->nodes->damage || zarr_is_array(tree->nodes->document))
            return error_set(error, ERROR_EXISTS, "another program has created /%.*s",
                             (int)strlen(prefix) - 1, prefix);
        object->group->is_listed = object->group->is_loaded = false;
        return 0;
    }
    if (!deletes)
        return 1;
    for (size_t i = 0; i < listing->count; i++) {
        if (may_be_leftover(listing->entries[i].name, format))
            continue;
        if (moves_onto(object, prefix))
            return error_set(error, ERROR_EXISTS,
                             "%s%s is in the way, and is not part of the store", prefix,
                             listing->entries[i].name);
        /* A prefix cannot be moved onto the user's file, so the dataset is staged in place. */
        if (object->dataset)
            dataset_leave_staging_prefix(object);
        if (is_new_group) /* each new member must look at its own prefix */
            object->group->is_listed = object->group->is_loaded = false;
        return delete_listed(store, prefix, listing, format, error);
    }
    return is_new_group ? delete_listed(store, prefix, listing, format, error)
                        : kv_delete_prefix(store, prefix, error);
}

static int check_no_key_blocks(const model_file *file, const char *prefix, error_report *error)
{
    if (!file->capabilities.keys_block_prefixes)
        return 0;
    char *key = text_format(error, "%.*s", (int)strlen(prefix) - 1, prefix);
    kv_request request = {.operation = KV_STAT, .key = key};
    int status = key ? kv_run_all(file->store, &request, 1, error) : -1;
    if (key && request.status == KV_OK)
        status =
            error_set(error, ERROR_EXISTS, "%s is in the way, and is not part of the store", key);
    kv_request_free(&request);
    free(key);
    return status;
}

/* Lists first, and reads documents second. A live writer stores a group's document before any key
 * under it, so if the document is still missing, the listed keys are leftovers. */
static int visit_prefix(model_object *object, const char *prefix, bool deletes, error_report *error)
{
    int status = -1;
    kv_request list = {.operation = KV_LIST_ALL, .key = prefix};
    zarr_tree tree = {0};
    if (kv_run_all(object->file->store, &list, 1, error) < 0)
        goto done;
    if (list.listing.count == 0)
        status = check_no_key_blocks(object->file, prefix, error);
    else if (read_listed(object->file, prefix, &list.listing, &tree, error) == 0)
        status = clear_listed(object, prefix, &list.listing, &tree, deletes, error);
done:
    zarr_tree_free(&tree);
    kv_request_free(&list);
    return status;
}

int leftovers_find(model_object *object, const char *prefix, error_report *error)
{
    return visit_prefix(object, prefix, false, error);
}

int leftovers_clear(model_object *object, const char *prefix, error_report *error)
{
    return visit_prefix(object, prefix, true, error);
}
