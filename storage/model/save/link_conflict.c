#include "storage/model/save/link_conflict.h"

#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/node.h"
#include "storage/zarr/tree.h"

#include <stdlib.h>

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

/* Each group would cost a round trip of its own, which is spared inside one that is new too. */
int link_conflict_check_node(const model_object *object, error_report *error)
{
    const model_file *file = object->file;
    if (!is_new_node(object) ||
        (file->capabilities.has_latency && object->stored_in->group->is_created_here))
        return 0;
    zarr_node table = {.prefix = object_child_prefix(object->stored_in, LINK_TABLE_NAME, error)};
    int status = !table.prefix || zarr_nodes_read(file->store, file->format, &table, 1, error) < 0
                     ? -1
                     : check_against(object, table.document, error);
    zarr_node_clear(&table);
    return status;
}

int link_conflict_check_nodes(model_file *file, object_list *objects, error_report *error)
{
    zarr_tree tables = {0};
    error_report cause, refusal;
    const model_object *last = NULL;
    for (size_t i = 0; i < objects->count; i++) {
        const model_object *object = objects->items[i];
        if (is_new_node(object) && object->stored_in != last &&
            add_child(&tables, last = object->stored_in, LINK_TABLE_NAME, error) < 0) {
            zarr_tree_free(&tables);
            return -1;
        }
    }
    (void)!zarr_nodes_read(file->store, file->format, tables.nodes, tables.count, &cause);
    size_t kept = 0, next = 0;
    last = NULL;
    for (size_t i = 0; i < objects->count; i++) {
        model_object *object = objects->items[i];
        bool is_new = is_new_node(object);
        if (is_new && object->stored_in != last) {
            last = object->stored_in;
            next++;
        }
        if (is_new && !tables.nodes[next - 1].is_read)
            node_failed(object, &cause);
        else if (is_new && check_against(object, tables.nodes[next - 1].document, &refusal) < 0)
            (refusal.kind == ERROR_EXISTS ? node_refused : node_failed)(object, &refusal);
        else
            objects->items[kept++] = object;
    }
    objects->count = kept;
    zarr_tree_free(&tables);
    return 0;
}

static bool is_new_link(const model_object *group, const json *change)
{
    return json_kind_of(change) != JSON_NULL &&
           !entry_in(group->group->link_table, json_key(change));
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
        next = json_next(change);
        if (!is_new_link(group, change))
            continue;
        const json *stored = entry_in(nodes->document, json_key(change));
        if (!(++node)->document && (!stored || json_equal(stored, change)))
            continue;
        error_report cause;
        error_format(&cause, ERROR_EXISTS, "another program has created \"%s\"", json_key(change));
        object_defer_failure(group, &cause);
        hints_remove(changes, json_key(change));
    }
}

static int check_table(model_object *group, error_report *error)
{
    int status = -1;
    zarr_tree tree = {0};
    if (add_child(&tree, group, LINK_TABLE_NAME, error) < 0)
        goto done;
    JSON_EACH (change, group->group->link_table_changes) {
        if (is_new_link(group, change) && add_namesake(&tree, group, change, error) < 0)
            goto done;
    }
    if (tree.count > 1 &&
        zarr_nodes_read(group->file->store, group->file->format, tree.nodes, tree.count, error) < 0)
        goto done;
    give_up_taken(group, tree.nodes);
    status = 0;
done:
    zarr_tree_free(&tree);
    return status;
}

int link_conflict_check_tables(model_file *file, object_list *groups, error_report *error)
{
    for (size_t i = 0; i < groups->count && !file_store_is_down(file); i++)
        if (may_have_rivals(groups->items[i]) && check_table(groups->items[i], error) < 0)
            object_hold_back(groups->items[i], CHANGED_LINK_TABLE, error);
    return 0;
}
