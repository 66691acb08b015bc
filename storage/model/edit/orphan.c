/* Objects that lose their primary link. Each moves to a surviving alias, waits while it is in use,
 * or is deleted. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/identity.h"
#include "storage/model/save/link_table.h"
#include "storage/model/save/staging.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int orphan_add(model_object *object, error_report *error)
{
    return map_put(&object->file->orphans, &object->token, sizeof object->token, object, error);
}

static void forget_orphan(const model_object *object)
{
    map_remove(&object->file->orphans, &object->token, sizeof object->token);
}

static void set_target(group_link *link, uint64_t token)
{
    free(link->target.path);
    link->target = (model_target){token, NULL};
}

int orphan_adopt(model_object *object, group_link *link, error_report *error)
{
    group_link *old = object->primary;
    if (limits_check_path(object, link, error) < 0)
        return -1;
    link->owned = object;
    object->primary = link;
    if ((object_is_table_entry(object) && limits_reserve_link(link, error) < 0) ||
        ((object->stored_in || object->life == LIFE_STAGED) &&
         placement_prepare(object, error) < 0)) {
        link->owned = NULL;
        object->primary = old;
        return -1;
    }
    set_target(link, 0);
    forget_orphan(object);
    object_mark(object, CHANGED_LINK);
    return 0;
}

/* Makes an alias the primary link. The old primary link, if any, becomes an alias. */
static int promote(group_link *alias, error_report *error)
{
    model_object *object = link_loaded_target(alias);
    group_link *old = object->primary;
    if (link_table_erase(alias, error) < 0)
        return -1;
    if (orphan_adopt(object, alias, error) < 0) {
        (void)!link_table_record(alias, ERROR_IGNORED);
        return -1;
    }
    if (!old)
        return 0;
    int status = link_table_erase(old, error);
    old->owned = NULL;
    set_target(old, object->token);
    return status < 0 ? -1 : link_table_record(old, error);
}

static int promote_all(model_file *file, error_report *error)
{
    for (group_link *alias; (alias = aliases_find_surviving(file->root));) {
        file->has_alias_counts = false;
        if (promote(alias, error) < 0)
            return -1;
    }
    return 0;
}

/* For an object that has just lost its primary link, and whatever lies in it. */
static int promote_for(model_object *object, error_report *error)
{
    model_file *file = object->file;
    group_link *alias = object->alias;
    if (object->group || !file->has_alias_counts || object->alias_count != 1 || !alias)
        return promote_all(file, error);
    if (promote(alias, error) < 0)
        return -1;
    object->alias_count = 0;
    object->alias = NULL;
    return 0;
}

static bool is_unused(const model_object *object)
{
    return object->users == 0 && object->link_count == 0;
}

/* Invariant 5. An object whose keys could not be removed stays in memory until the file closes. */
static int begin_delete(model_object *object, bool removes_keys, error_report *error)
{
    int status = -1;
    if ((removes_keys && removal_remove_document(object, error) < 0) ||
        (object->dataset && staging_abort(object, error) < 0))
        goto done;
    status = 0;
done:
    forget_orphan(object);
    object_become(object, LIFE_DELETED);
    return status;
}

/* Deleting one object can free others. They wait in a queue, so that none is freed while a caller
 * still holds it. */
static int queue_if_unused(model_object *object, error_report *error)
{
    model_file *file = object->file;
    bool has_name = object == file->root || (object->primary && !link_is_hidden(object->primary));
    if (has_name || !is_unused(object) || object->life == LIFE_DELETED || file_is_inherited(file))
        return 0;
    if (begin_delete(object, true, error) < 0)
        return -1;
    object->next_deleted = file->deleted;
    file->deleted = object;
    return 0;
}

static int adjust_link_count(model_object *object, int change, error_report *error)
{
    if (object_check_writable(object, error) < 0 ||
        (object->group && link_table_load(object, error) < 0))
        return -1;
    int64_t count = (int64_t)object->link_count + change;
    if (count < 0 || count > INT32_MAX)
        return error_set(error, ERROR_INVALID, "the link count would leave its range");
    object_set_link_count(object, (unsigned)count);
    return queue_if_unused(object, error);
}

static int stop_using_types(model_object *object, error_report *error)
{
    const attribute_list *attributes = &object->attributes.in_order;
    model_object *type = NULL;
    if (attributes_load(object, error) < 0)
        return -1;
    for (size_t i = 0; i < attributes->count; i++)
        if (attribute_find_type(attributes->items[i], &type, error) < 0 ||
            (type && adjust_link_count(type, -1, error) < 0))
            return -1;
    if (!object->dataset)
        return 0;
    if (dataset_find_type(object, &type, error) < 0)
        return -1;
    return type ? adjust_link_count(type, -1, error) : 0;
}

static int drop_link(group_link *link, bool group_is_deleted, error_report *error);

static int finish_delete(model_object *object, bool removes_keys, error_report *error)
{
    if (stop_using_types(object, error) < 0)
        return -1;
    /* Each removal disturbs the walk, so it starts again until no link is left. */
    for (size_t cursor = 0; object->group && object->group->links.count > 0;) {
        group_link *link = map_next(&object->group->links, &cursor);
        if (!link)
            cursor = 0;
        else if (drop_link(link, true, error) < 0)
            return -1;
    }
    if (removes_keys && removal_remove_keys(object, error) < 0)
        return -1;
    object_leave_place(object);
    object_free(object);
    return 0;
}

static int delete_now(model_object *object, bool removes_keys, error_report *error)
{
    if (begin_delete(object, removes_keys, error) < 0)
        return -1;
    return finish_delete(object, removes_keys, error);
}

/* Ends an operation whose status is given, and keeps its error if it failed. */
static int delete_queued(model_file *file, int status, error_report *error)
{
    while (file->deleted) {
        model_object *object = file->deleted;
        file->deleted = object->next_deleted;
        if (object->primary) {
            if (link_table_erase(object->primary, status < 0 ? ERROR_IGNORED : error) < 0)
                status = -1;
            group_remove_link(object->primary);
        }
        if (finish_delete(object, true, status < 0 ? ERROR_IGNORED : error) < 0)
            status = -1;
    }
    return status;
}

int orphan_collect(model_object *object, error_report *error)
{
    model_file *file = object->file;
    return delete_queued(file, queue_if_unused(object, error), error);
}

int object_adjust_link_count(model_object *object, int change, error_report *error)
{
    model_file *file = object->file;
    return delete_queued(file, adjust_link_count(object, change, error), error);
}

static void lose_link(model_object *object)
{
    object_set_link_count(object, object->link_count ? object->link_count - 1 : 0);
}

/* For an object with no link left under the root. Its keys may go with those of its old group. */
static int make_orphan(model_object *object, bool group_is_deleted, error_report *error)
{
    if (is_unused(object))
        return delete_now(object, !group_is_deleted, error);
    if (orphan_add(object, error) < 0)
        return -1;
    if (object->dataset && object->dataset->has_staging_prefix)
        object_leave_place(object);
    return object->stored_in ? placement_update(object, error) : 0;
}

static int drop_link(group_link *link, bool group_is_deleted, error_report *error)
{
    model_object *target = link_loaded_target(link);
    bool was_primary = link->owned != NULL;
    if (object_reload(target, error) < 0 ||
        (target && target->group && link_table_load(target, error) < 0))
        return -1;
    group_remove_link(link);
    if (!target)
        return 0;
    lose_link(target);
    return was_primary ? make_orphan(target, group_is_deleted, error)
                       : queue_if_unused(target, error);
}

/* Whether aliases from elsewhere may lead into a tree that is loaded. */
static bool is_shared(const model_object *object)
{
    size_t cursor = 0;
    if (object->link_count > 1)
        return true;
    for (const group_link *link;
         object->group && (link = map_next(&object->group->links, &cursor));)
        if (link->owned && is_shared(link->owned))
            return true;
    return false;
}

/* The link stays until the steps that the store may refuse are done. */
static int remove_primary(group_link *link, error_report *error)
{
    model_object *object = link->owned;
    model_file *file = object->file;
    if (object_reload(object, error) < 0 || identity_check_for_delete(object, error) < 0)
        return -1;
    if (object->group && (group_load_tree(object, error) < 0 || aliases_resolve(object, error) < 0))
        return -1;
    bool shared = is_shared(object);
    if ((shared ? aliases_count(file, error) : removal_remove_document(object, error)) < 0 ||
        link_table_erase(link, error) < 0)
        return -1;

    link->owned = NULL;
    object->primary = NULL;
    file->has_alias_counts &= !object->group;
    int status = shared ? promote_for(object, error) : 0;
    if (status < 0 && !object->primary) {
        link->owned = object;
        object->primary = link;
        object_mark(object, CHANGED_LINK);
        return -1;
    }
    group_remove_link(link);
    lose_link(object);
    return object->primary ? status : make_orphan(object, false, error);
}

/* Writers that link to one object at once each store their own count. So the links are counted
 * before an object is taken to have only one left. */
static int verify_link_count(model_object *object, error_report *error)
{
    if (object->group && link_table_load(object, error) < 0)
        return -1;
    if (object->link_count != 2)
        return 0;
    if (aliases_count(object->file, error) < 0)
        return -1;
    unsigned found = object->alias_count + (object->primary && object_is_attached(object));
    if (found > object->link_count)
        object_set_link_count(object, found);
    return 0;
}

static int unlink_one(group_link *link, error_report *error)
{
    model_object *target = link_loaded_target(link);
    if (target && verify_link_count(target, error) < 0)
        return -1;
    if (link->owned)
        return remove_primary(link, error);
    return link_table_erase(link, error) < 0 ? -1 : drop_link(link, false, error);
}

int orphan_unlink(group_link *link, error_report *error)
{
    model_file *file = link->group->file;
    return delete_queued(file, unlink_one(link, error), error);
}

static model_object *find_orphan(model_file *file, bool (*wanted)(const model_object *))
{
    size_t cursor = 0;
    for (model_object *object; (object = map_next(&file->orphans, &cursor));)
        if (wanted(object))
            return object;
    return NULL;
}

static bool is_linked(const model_object *object)
{
    return object->link_count > 0;
}

static bool is_type_in_use(const model_object *object)
{
    return object->kind == OBJECT_TYPE && object->link_count > 0;
}

static bool is_no_type(const model_object *object)
{
    return object->kind != OBJECT_TYPE;
}

static int adopt_at_hidden_link(model_object *type, error_report *error)
{
    model_object *root = type->file->root;
    char name[18];
    (void)snprintf(name, sizeof name, "/%016" PRIx64, type->token);
    if (link_table_load(root, error) < 0)
        return -1;
    group_link *link = group_add_link(root, name, LINK_HARD, error);
    if (!link)
        return -1;
    if (orphan_adopt(type, link, error) < 0) {
        group_remove_link(link);
        return -1;
    }
    return 0;
}

int orphans_adopt_surviving(model_file *file, error_report *error)
{
    int status = find_orphan(file, is_linked) ? promote_all(file, error) : 0;
    for (model_object *type; (type = find_orphan(file, is_type_in_use));)
        if (adopt_at_hidden_link(type, error) < 0)
            return -1;
    return status;
}

int orphans_delete_all(model_file *file, error_report *error)
{
    int status = 0;
    if (find_orphan(file, is_linked) && promote_all(file, error) < 0)
        return -1;
    for (model_object *object; (object = find_orphan(file, is_no_type));) {
        error_report *report = status < 0 ? ERROR_IGNORED : error;
        if (delete_queued(file, delete_now(object, true, report), report) < 0)
            status = -1;
    }
    return status;
}
