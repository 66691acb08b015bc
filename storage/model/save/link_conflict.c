#include "storage/model/save/link_conflict.h"

#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/identity.h"
#include "storage/model/save/leftovers.h"
#include "storage/model/save/link_text.h"
#include "storage/model/save/node.h"

#include <stdlib.h>
#include <string.h>

static const json *entry_in(const json *table, const char *key)
{
    return json_get(json_get(json_get(table, "attributes"), "links"), key);
}

/* Others can know of a group only once it has a document. */
static bool may_have_rivals(const model_object *group)
{
    return group && object_is_node(group) && file_writes_metadata(group->file);
}

static int add_child(zarr_tree *tree, const model_object *group, const char *name,
                     error_report *error)
{
    char *prefix = object_prefix(group, error);
    int status = prefix ? zarr_tree_add(tree, prefix, name, error) : -1;
    free(prefix);
    return status;
}

static int add_table(zarr_tree *tree, const model_object *group, error_report *error)
{
    if (add_child(tree, group, LINK_TABLE_NAME, error) < 0)
        return -1;
    tree->nodes[tree->count - 1].expected = link_text_of(group);
    return 0;
}

static int check_against(const model_object *object, const json *table, error_report *error)
{
    if (!table)
        return 0;
    json *key = value_name_to_json(object->primary->name);
    if (!key)
        return error_no_memory(error);
    bool is_taken = entry_in(table, json_text(key)) &&
                    !entry_in(object->stored_in->group->link_table, json_text(key));
    json_free(key);
    return is_taken ? error_set(error, ERROR_EXISTS, "another program has created a link \"%s\"",
                                object->primary->name)
                    : 0;
}

static bool is_new_node(const model_object *object)
{
    return !object_is_node(object) && object->primary && may_have_rivals(object->stored_in);
}

/* A v3 document shows whose it is when it is updated. Zarr 2's .zattrs does not. */
static bool needs_identity(const model_object *object)
{
    return object->life != LIFE_STORED || object->file->format == 2;
}

/* `table` is that of its group, or NULL unless it is a new node. */
static int outcome(const identity_batch *batch, const model_object *object, const zarr_node *table,
                   error_report *error)
{
    if (needs_identity(object) && identity_outcome(batch, object, error) < 0)
        return -1;
    if (!table || table->is_read)
        return table ? check_against(object, table->document, error) : 0;
    *error = batch->cause;
    return -1;
}

/* Each group would cost a round trip of its own. Inside one that is new too, only the first after
 * each flush does. The flush checks all that lies above them again. */
static bool is_spared(const model_object *group)
{
    const model_file *file = group->file;
    return file->capabilities.has_latency && group->group->is_created_here &&
           (group->life == LIFE_RESERVED || group->group->checked_after == file->flush_number);
}

int link_conflict_check_node(const model_object *object, error_report *error)
{
    if (!is_new_node(object) || is_spared(object->stored_in))
        return 0;
    int status = -1;
    identity_batch batch = {0};
    if (add_table(&batch.tree, object->stored_in, error) < 0 ||
        identity_add(&batch, object, error) < 0)
        goto done;
    identity_read(&batch, object->file);
    if ((status = outcome(&batch, object, batch.tree.nodes, error)) == 0)
        object->stored_in->group->checked_after = object->file->flush_number;
done:
    identity_free(&batch);
    return status;
}

/* The link tables come first, one for each run of new nodes in one group. */
static int plan_reads(identity_batch *batch, const object_list *objects, error_report *error)
{
    const model_object *last = NULL;
    for (size_t i = 0; i < objects->count; i++) {
        const model_object *object = objects->items[i];
        if (is_new_node(object) && object->stored_in != last &&
            add_table(&batch->tree, last = object->stored_in, error) < 0)
            return -1;
    }
    last = NULL;
    for (size_t i = 0; i < objects->count; i++) {
        const model_object *object = objects->items[i];
        if (!needs_identity(object) || (is_new_node(object) && object->stored_in == last))
            continue;
        last = is_new_node(object) ? object->stored_in : NULL;
        if (identity_add(batch, object, error) < 0)
            return -1;
    }
    return 0;
}

/* Chunks that were staged in place are of no use to anyone. */
static void refuse(model_object *object, const error_report *cause)
{
    const dataset_state *state = object->dataset;
    char *prefix = object->life == LIFE_STAGED && !state->has_staging_prefix
                       ? object_prefix(object, ERROR_IGNORED)
                       : NULL;
    if (prefix)
        (void)!leftovers_clear(object, prefix, ERROR_IGNORED);
    free(prefix);
    node_refused(object, cause);
}

int link_conflict_check_nodes(model_file *file, object_list *objects, error_report *error)
{
    identity_batch batch = {0};
    if (plan_reads(&batch, objects, error) < 0) {
        identity_free(&batch);
        return -1;
    }
    identity_read(&batch, file);
    size_t kept = 0, next = 0;
    const model_object *last = NULL;
    for (size_t i = 0; i < objects->count; i++) {
        model_object *object = objects->items[i];
        error_report cause;
        bool is_new = is_new_node(object);
        if (is_new && object->stored_in != last) {
            last = object->stored_in;
            next++;
        }
        if (outcome(&batch, object, is_new ? &batch.tree.nodes[next - 1] : NULL, &cause) == 0)
            objects->items[kept++] = object;
        else
            (cause.kind == ERROR_EXISTS ? refuse : node_failed)(object, &cause);
    }
    objects->count = kept;
    identity_free(&batch);
    return 0;
}

static bool is_new_link(const model_object *group, const json *change)
{
    return json_kind_of(change) != JSON_NULL &&
           !entry_in(group->group->link_table, json_key(change));
}

static bool has_members_of(const json *a, const json *b, const char *except)
{
    JSON_EACH (member, b) {
        if (strcmp(json_key(member), except) != 0 &&
            !json_equal(member, json_get(a, json_key(member))))
            return false;
    }
    return true;
}

static bool differ_only_in(const json *a, const json *b, const char *key)
{
    return has_members_of(a, b, key) && has_members_of(b, a, key);
}

/* Each new user of a committed type raises its count, which is no conflict. */
static bool is_same_entry(const json *a, const json *b)
{
    if (!hints_of(a) || !hints_of(b))
        return a == b || json_equal(a, b);
    if (zarr_is_array(a))
        return json_equal(a, b);
    return differ_only_in(hints_of(a), hints_of(b), "link_count") &&
           differ_only_in(json_get(a, "attributes"), json_get(b, "attributes"),
                          json_key(hints_of(a)));
}

int link_conflict_check_change(const model_object *group, const json *change, const json *table,
                               error_report *error)
{
    const json *known = entry_in(group->group->link_table, json_key(change));
    const json *stored = entry_in(table, json_key(change));
    if (is_same_entry(stored, known) ||
        (stored ? json_equal(stored, change) : json_kind_of(change) == JSON_NULL))
        return 0;
    return error_set(error, ERROR_EXISTS, "another program has %s \"%s\"",
                     known ? "changed" : "created", json_key(change));
}

static int add_namesake(zarr_tree *tree, const model_object *group, const json *change,
                        error_report *error)
{
    char *name = NULL;
    char *stored =
        hints_read_text(json_key(change), &name, error) < 0 ? NULL : name_escape(name, error);
    /* A netCDF variable of ours may be stored under the name. Then it looks where nothing is. */
    bool is_ours = stored && group_get_child(group, stored);
    int status =
        stored ? add_child(tree, group, is_ours ? LINK_TABLE_NAME "/none" : stored, error) : -1;
    free(name);
    free(stored);
    return status;
}

/* The first node is the table, and the others follow the new links. */
static void give_up_taken(model_object *group, const zarr_node *nodes)
{
    json *changes = group->group->link_table_changes;
    const zarr_node *node = nodes;
    for (const json *change = json_first(changes), *next; change; change = next) {
        error_report cause;
        next = json_next(change);
        if (is_new_link(group, change) && (++node)->document)
            error_format(&cause, ERROR_EXISTS, "another program has created \"%s\"",
                         json_key(change));
        else if (nodes->is_as_expected ||
                 link_conflict_check_change(group, change, nodes->document, &cause) == 0)
            continue;
        object_defer_failure(group, &cause);
        hints_remove(changes, json_key(change));
    }
}

static int check_table(model_object *group, error_report *error)
{
    int status = -1;
    identity_batch batch = {0};
    zarr_tree *tree = &batch.tree;
    if (add_table(tree, group, error) < 0)
        goto done;
    JSON_EACH (change, group->group->link_table_changes) {
        if (is_new_link(group, change) && add_namesake(tree, group, change, error) < 0)
            goto done;
    }
    if (identity_add(&batch, group, error) < 0 ||
        zarr_nodes_read(group->file->store, group->file->format, tree->nodes, tree->count, error) <
            0 ||
        identity_outcome(&batch, group, error) < 0)
        goto done;
    give_up_taken(group, tree->nodes);
    status = 0;
done:
    identity_free(&batch);
    return status;
}

int link_conflict_check_tables(model_file *file, object_list *groups, error_report *error)
{
    for (size_t i = 0; i < groups->count && !file_store_is_down(file); i++)
        if (may_have_rivals(groups->items[i]) && check_table(groups->items[i], error) < 0)
            (error->kind == ERROR_EXISTS ? object_drop_changes : object_hold_back)(
                groups->items[i], CHANGED_LINK_TABLE, error);
    return 0;
}
