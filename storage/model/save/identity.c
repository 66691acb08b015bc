#include "storage/model/save/identity.h"

#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"

#include <stdlib.h>

static bool has_document(const model_object *object)
{
    return object->form == FORM_NODE &&
           (object->life == LIFE_STORED || object->life == LIFE_RESERVED);
}

/* The next to be checked for `object`, after `last`; or NULL. */
static const model_object *next_above(const model_object *object, const model_object *last)
{
    const model_object *root = object->file->root;
    if (last == root || (last == object && object->life == LIFE_STORED && has_document(object) &&
                         json_get(hints_of(object->document), "id")))
        return NULL;
    return last->stored_in ? last->stored_in : root;
}

static const zarr_node *find(const identity_batch *batch, const model_object *object)
{
    const size_t *position = map_get(&batch->positions, &object->token, sizeof object->token);
    return position ? &batch->tree.nodes[*position] : NULL;
}

/* That spares parsing the document, which is large where it holds consolidated metadata. */
static bool is_unchanged(const model_object *object, const char *prefix)
{
    const model_file *file = object->file;
    uint64_t version =
        object->group ? object->group->checked_version : object->dataset->saved_version;
    return version && file->format == 3 && !file->capabilities.has_latency &&
           zarr_array_version(file->store, file->format, prefix) == version;
}

static int add_one(identity_batch *batch, const model_object *object, error_report *error)
{
    int status = -1;
    size_t *position = NULL;
    char *prefix = object_prefix(object, error);
    if (!prefix)
        return -1;
    if (is_unchanged(object, prefix)) {
        status = 0;
        goto done;
    }
    if (!(position = malloc(sizeof *position))) {
        (void)error_no_memory(error);
        goto done;
    }
    *position = batch->tree.count;
    if (zarr_tree_add(&batch->tree, prefix, "", error) < 0 ||
        map_put(&batch->positions, &object->token, sizeof object->token, position, error) < 0)
        goto done;
    position = NULL;
    status = 0;
done:
    free(position);
    free(prefix);
    return status;
}

int identity_add(identity_batch *batch, const model_object *object, error_report *error)
{
    if (!file_writes_metadata(object->file))
        return 0;
    for (const model_object *next = object; next; next = next_above(object, next))
        if (has_document(next) && !find(batch, next) && add_one(batch, next, error) < 0)
            return -1;
    return 0;
}

void identity_read(identity_batch *batch, const model_file *file)
{
    (void)!zarr_nodes_read(file->store, file->format, batch->tree.nodes, batch->tree.count,
                           &batch->cause);
}

/* A damaged document is no other program's work, and its node must remain deletable. */
static int compare(const model_object *object, const zarr_node *node, error_report *error)
{
    if (node->damage || (object->damage && json_equal(object->document, node->document)) ||
        (!object->document && !node->document))
        return 0;
    if (!node->document || object->damage)
        return object_refuse_stale(object, node->document ? "replaced" : "moved or removed", error);
    if (object_check_identity(object, node->document, error) < 0)
        return -1;
    if (object->group)
        object->group->checked_version = zarr_version_hash(&node->version);
    return 0;
}

int identity_outcome(const identity_batch *batch, const model_object *object, error_report *error)
{
    for (const model_object *next = object; next; next = next_above(object, next)) {
        const zarr_node *node = find(batch, next);
        if (node && !node->is_read) {
            *error = batch->cause;
            return -1;
        }
        if (node && compare(next, node, error) < 0)
            return -1;
    }
    return 0;
}

void identity_free(identity_batch *batch)
{
    size_t cursor = 0;
    for (size_t *position; (position = map_next(&batch->positions, &cursor));)
        free(position);
    map_free(&batch->positions);
    zarr_tree_free(&batch->tree);
}

static int check_in(identity_batch *batch, const model_object *object, error_report *error)
{
    if (identity_add(batch, object, error) < 0)
        return -1;
    identity_read(batch, object->file);
    return identity_outcome(batch, object, error);
}

int identity_check(const model_object *object, error_report *error)
{
    identity_batch batch = {0};
    int status = check_in(&batch, object, error);
    identity_free(&batch);
    return status;
}

/* From a dataset's document, or a group's link table. */
static uint64_t link_count_in(const model_object *object, const json *document)
{
    const json *holder = object->group ? json_get(document, "attributes") : hints_of(document);
    uint64_t count = 0;
    return json_to_uint64(json_get(holder, "link_count"), &count) ? count : 1;
}

/* What the store should have. */
static uint64_t known_link_count(const model_object *object)
{
    const group_state *group = object->group;
    if (group ? !group->has_new_link_count : !(object->changes & CHANGED_LINK_COUNT))
        return object->link_count;
    return link_count_in(object, group ? group->link_table : object->document);
}

/* A member that is open keeps its keys when its group is deleted. */
static int check_open_members(const model_object *group, error_report *error)
{
    size_t cursor = 0;
    for (const group_child *child; (child = map_next(&group->group->children, &cursor));) {
        const model_object *member = child->object;
        if (member &&
            ((member->users > 0 && has_document(member) && identity_check(member, error) < 0) ||
             (member->group && check_open_members(member, error) < 0)))
            return -1;
    }
    return 0;
}

int identity_check_for_delete(const model_object *object, error_report *error)
{
    if (!has_document(object) || !file_writes_metadata(object->file))
        return 0;
    int status = -1;
    identity_batch batch = {0};
    char *prefix = object_prefix(object, error);
    if (!prefix ||
        (object->group && zarr_tree_add(&batch.tree, prefix, LINK_TABLE_NAME, error) < 0) ||
        check_in(&batch, object, error) < 0)
        goto done;
    const zarr_node *counted = object->group ? batch.tree.nodes : find(&batch, object);
    if (counted && !counted->is_read)
        *error = batch.cause;
    else if (link_count_in(object, counted ? counted->document : object->document) >
             known_link_count(object))
        (void)object_refuse_stale(object, "linked to", error);
    else
        status = object->group ? check_open_members(object, error) : 0;
done:
    identity_free(&batch);
    free(prefix);
    return status;
}
