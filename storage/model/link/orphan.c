/* Objects that lose their home: they move to another of their links, wait while they are in use,
 * or are removed. */
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int orphan_add(model_object *object, error_report *error)
{
    return map_put(&object->file->orphans, &object->token, sizeof object->token, object, error);
}

int orphan_adopt(model_object *object, group_link *link, error_report *error)
{
    link->resident = object;
    object->home = link;
    bool needs_place = object->stored_in || (object->dataset && object->dataset->has_elements);
    if (needs_place && placement_prepare(object, error))
        return -1;
    map_remove(&object->file->orphans, &object->token, sizeof object->token);
    object_mark(object, CHANGED_LINK);
    return 0;
}

/* Whether hard links from elsewhere may lead into a tree that is loaded. */
static bool is_shared(const model_object *object)
{
    size_t cursor = 0;
    if (object->link_count > 1)
        return true;
    for (const group_link *link;
         object->group && (link = map_next(&object->group->links, &cursor));)
        if (link->resident && is_shared(link->resident))
            return true;
    return false;
}

/* A link in this tree whose target has no path from the root. Of several it gives the same one
 * however the tables were filled, so that the members of a team choose alike. */
static group_link *find_lifeline(const model_object *group)
{
    const group_link *through = NULL;
    group_link *chosen = NULL;
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&group->group->links, &cursor));) {
        const model_object *target = link_loaded_target(link);
        group_link *found = NULL;
        if (!target || (through && strcmp(link->name, through->name) > 0))
            continue;
        if (link->resident ? target->group && (found = find_lifeline(target))
                           : !object_is_attached(target) && (found = link)) {
            through = link;
            chosen = found;
        }
    }
    return chosen;
}

/* The old home becomes an ordinary hard link. */
static int rehome(group_link *link, error_report *error)
{
    model_object *object = link_loaded_target(link);
    group_link *old = object->home;
    if (extras_erase(link, error) || (old && extras_erase(old, error)))
        return -1;
    if (old) {
        old->resident = NULL;
        free(old->target.path);
        old->target = (model_target){object->token, NULL};
    }
    if (orphan_adopt(object, link, error))
        return -1;
    return old ? extras_record(old, error) : 0;
}

static int rehome_all(model_file *file, error_report *error)
{
    for (group_link *link; (link = find_lifeline(file->root));) {
        file->has_alias_counts = false;
        if (rehome(link, error))
            return -1;
    }
    return 0;
}

/* For an object that has just lost its home, and whatever lies in it. */
static int find_new_homes(model_object *object, error_report *error)
{
    model_file *file = object->file;
    group_link *alias = object->alias;
    if (object->group || !file->has_alias_counts || object->alias_count != 1 || !alias)
        return rehome_all(file, error);
    object->alias_count = 0;
    object->alias = NULL;
    int result = rehome(alias, error);
    file->has_alias_counts &= result == 0;
    return result;
}

static bool is_unused(const model_object *object)
{
    return object->users == 0 && object->link_count == 0;
}

static void lose_link(model_object *object)
{
    object_set_link_count(object, object->link_count ? object->link_count - 1 : 0);
}

static int bury(model_object *object, bool delete_keys, error_report *error);

/* For an object that has just lost its home. Its keys may go with those of its old group. */
static int abandon(model_object *object, bool group_is_removed, error_report *error)
{
    if (is_unused(object))
        return bury(object, !group_is_removed, error);
    if (orphan_add(object, error))
        return -1;
    if (object->dataset && object->dataset->is_draft)
        placement_leave(object);
    return object->stored_in ? placement_settle(object, error) : 0;
}

static int drop_link(group_link *link, bool group_is_removed, error_report *error)
{
    model_object *target = link_loaded_target(link);
    bool was_home = link->resident != NULL;
    if (target && target->group && extras_load(target, error))
        return -1;
    group_remove_link(link);
    if (!target)
        return 0;
    lose_link(target);
    return was_home ? abandon(target, group_is_removed, error) : orphan_collect(target, error);
}

static int drop_links(model_object *group, error_report *error)
{
    const hash_map *links = &group->group->links;
    for (size_t cursor = 0; links->count > 0;) {
        group_link *link = map_next(links, &cursor);
        if (!link)
            cursor = 0;
        else if (drop_link(link, true, error))
            return -1;
    }
    return 0;
}

static int stop_using_types(model_object *object, error_report *error)
{
    model_object *committed = NULL;
    if (attributes_discard(object, error) ||
        (object->dataset && model_dataset_committed_type(object, &committed, error)))
        return -1;
    int result = committed ? model_object_adjust_link_count(committed, -1, error) : 0;
    model_object_release(committed);
    return result;
}

/* Invariant 5. An object that could not be removed stays in memory until the file closes. */
static int bury(model_object *object, bool delete_keys, error_report *error)
{
    object->is_dead = true;
    object_unmark(object, object->changes);
    map_remove(&object->file->orphans, &object->token, sizeof object->token);
    if ((delete_keys && removal_unpublish(object, error)) || stop_using_types(object, error) ||
        (object->group && drop_links(object, error)) || removal_finish(object, delete_keys, error))
        return -1;
    object_free(object);
    return 0;
}

/* Burying one object can free others, which wait here so that none goes while it is in hand. */
static int bury_waiting(model_file *file, int result, error_report *error)
{
    error_report later;
    while (file->dead) {
        model_object *object = file->dead;
        file->dead = object->next_dead;
        if (object->home) {
            if (extras_erase(object->home, result ? &later : error))
                result = -1;
            group_remove_link(object->home);
        }
        if (bury(object, true, result ? &later : error))
            result = -1;
    }
    file->is_burying = false;
    return result;
}

int orphan_collect(model_object *object, error_report *error)
{
    model_file *file = object->file;
    bool has_name = object == file->root || (object->home && object->home->name[0] != '/');
    if (has_name || !is_unused(object) || object->is_dead || file_is_inherited(file))
        return 0;
    object->is_dead = true;
    object->next_dead = file->dead;
    file->dead = object;
    if (file->is_burying)
        return 0;
    file->is_burying = true;
    return bury_waiting(file, 0, error);
}

static int leave_home(group_link *link, error_report *error)
{
    model_object *object = link->resident;
    model_file *file = object->file;
    if (object->group && (group_load_tree(object, error) || aliases_resolve(object, error)))
        return -1;
    bool shared = is_shared(object);
    if ((shared && aliases_count(file, error)) || extras_erase(link, error))
        return -1;
    /* The one step that may be refused comes while the link is still there. */
    if (!shared && removal_unpublish(object, error))
        return -1;
    group_remove_link(link);
    lose_link(object);
    if (shared && find_new_homes(object, error))
        return -1;
    return object->home ? 0 : abandon(object, false, error);
}

/* Writers that link to one object at once each store their own count. So the links are counted
 * before an object is taken to have only one left. */
static int check_count(model_object *object, error_report *error)
{
    unsigned stored = 0;
    if (!object || model_object_link_count(object, &stored, error))
        return object ? -1 : 0;
    model_file *file = object->file;
    if (stored != 2)
        return 0;
    if (aliases_count(file, error))
        return -1;
    unsigned found = object->alias_count + (object->home && object_is_attached(object));
    if (found > stored)
        object_set_link_count(object, found);
    return 0;
}

int orphan_unlink(group_link *link, error_report *error)
{
    model_file *file = link->group->file;
    int result = -1;
    if (check_count(link_loaded_target(link), error))
        return -1;
    file->is_burying = true;
    if (link->resident)
        result = leave_home(link, error);
    else if (extras_erase(link, error) == 0)
        result = drop_link(link, false, error);
    return bury_waiting(file, result, error);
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

int orphans_settle(model_file *file, error_report *error)
{
    if (find_orphan(file, is_linked) && rehome_all(file, error))
        return -1;
    for (model_object *type; (type = find_orphan(file, is_type_in_use));) {
        char name[18];
        (void)snprintf(name, sizeof name, "/%016" PRIx64, type->token);
        group_link *link = extras_load(file->root, error)
                               ? NULL
                               : group_add_link(file->root, name, LINK_HARD, error);
        if (!link || orphan_adopt(type, link, error))
            return -1;
    }
    return 0;
}

int orphans_end(model_file *file, error_report *error)
{
    if (find_orphan(file, is_linked) && rehome_all(file, error))
        return -1;
    for (model_object *object; (object = find_orphan(file, is_no_type));) {
        file->is_burying = true;
        if (bury_waiting(file, bury(object, true, error), error))
            return -1;
    }
    return 0;
}
