/* Making, moving and deleting links. */
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/link_table.h"

#include <string.h>

static int check_name(const char *name, error_report *error)
{
    if (*name == '\0' || strchr(name, '/')) /* invariant 9 */
        return error_set(error, ERROR_INVALID, "\"%s\" is not the name of one link", name);
    if (strcmp(name, ".") == 0)
        return error_set(error, ERROR_EXISTS, "the name \".\" already exists");
    return 0;
}

/* The link table says whether a later version wrote the group. */
static int check_group_writable(model_object *group, error_report *error)
{
    return link_table_load(group, error) < 0 ? -1 : object_check_writable(group, error);
}

static group_link *new_link(const model_place *place, int link_class, error_report *error)
{
    model_object *group = place->group;
    group_link *link = NULL;
    if (check_name(place->name, error) < 0 || link_look_up(group, place->name, &link, error) < 0 ||
        check_group_writable(group, error) < 0)
        return NULL;
    group_state *state = group->group;
    if (state->next_order == NO_ORDER && group->properties.link_order &&
        links_verify(group, error) < 0)
        return NULL;
    if (!(link = group_add_link(group, place->name, link_class, error)))
        return NULL;
    link->utf8 = place->utf8;
    link->order = state->next_order == NO_ORDER ? 0 : state->next_order;
    state->next_order = link->order + 1;
    if (group->properties.link_order)
        object_mark(group, CHANGED_ORDER);
    return link;
}

/* Takes back a new link after a failure, unless an object has moved to it. Gives -1. */
static int discard(group_link *link)
{
    if (!link->owned)
        group_remove_link(link);
    return -1;
}

static int record(const group_link *link, error_report *error)
{
    return limits_reserve_link(link, error) < 0 ? -1 : link_table_record(link, error);
}

int edit_link_create(const model_place *place, int link_class, byte_view value, error_report *error)
{
    group_link *link = new_link(place, link_class, error);
    if (!link)
        return -1;
    if (buffer_append(&link->value, value.data, value.size, error) < 0 || record(link, error) < 0)
        return discard(link);
    return 0;
}

static int check_not_synthetic(const model_object *object, error_report *error)
{
    if (!object || !object->dataset || object->form != FORM_SYNTHETIC)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "it only stands for a Zarr dimension name, and cannot be moved or linked to");
}

static bool lies_within(const model_object *group, const model_object *object)
{
    while (group != object && group->primary)
        group = group->primary->group;
    return group == object;
}

/* Makes `link` the object's primary link, and removes the old one, if any. */
static int move_object(model_object *object, group_link *link, error_report *error)
{
    group_link *old = object->primary;
    if (orphan_adopt(object, link, error) < 0)
        return -1;
    if (!old)
        return 0;
    int status = link_table_erase(old, error);
    old->owned = NULL;
    group_remove_link(old);
    return status;
}

static int make_alias(model_object *target, group_link *link, error_report *error)
{
    /* Has the target store its token, by which the alias finds it after a move. */
    if (target->primary)
        object_mark(target, CHANGED_LINK);
    return object_target(target, &link->target, error) < 0 ? -1 : record(link, error);
}

int edit_link_create_hard(const model_place *place, model_object *target, error_report *error)
{
    if (target->file != place->group->file)
        return error_set(error, ERROR_INVALID, "a hard link cannot lead to another file");
    if (object_check_writable(target, error) < 0 || check_not_synthetic(target, error) < 0 ||
        (target->group && link_table_load(target, error) < 0))
        return -1;
    group_link *link = new_link(place, LINK_HARD, error);
    if (!link)
        return -1;
    bool has_name =
        target->primary ? !link_is_hidden(target->primary) : target == target->file->root;
    bool is_alias = has_name || lies_within(place->group, target);
    if ((is_alias ? make_alias : move_object)(target, link, error) < 0)
        return discard(link);
    object_set_link_count(target, target->link_count + 1);
    return 0;
}

/* For a link that owns no object. */
static int move_entry(group_link *from, group_link *to, error_report *error)
{
    to->target.token = from->target.token;
    if ((from->target.path && !(to->target.path = text_format(error, "%s", from->target.path))) ||
        buffer_append(&to->value, from->value.data, from->value.size, error) < 0 ||
        record(to, error) < 0 || link_table_erase(from, error) < 0)
        return -1;
    group_remove_link(from);
    return 0;
}

static int move_link(group_link *from, const model_place *to, error_report *error)
{
    model_object *object = from->owned;
    /* A group that moves into itself is cut off from the root, as in HDF5. */
    if (object && lies_within(to->group, object))
        return edit_link_create_hard(to, object, error) < 0 ? -1 : orphan_unlink(from, error);
    group_link *link = new_link(to, from->link_class, error);
    if (!link)
        return -1;
    if ((object ? move_object(object, link, error) : move_entry(from, link, error)) < 0)
        return discard(link);
    return 0;
}

/* As in HDF5, creation order starts again in a group that has lost its last link. */
static int restart_order(model_object *group, error_report *error)
{
    if (group_link_count(group) > 0 || !group->properties.link_order)
        return 0;
    if (group_load(group, error) < 0)
        return -1;
    if (group_link_count(group) == 0) {
        group->group->next_order = 0;
        object_mark(group, CHANGED_ORDER | RESTARTED_ORDER);
    }
    return 0;
}

int edit_link_move(model_object *group, const char *name, const model_place *to,
                   error_report *error)
{
    group_link *from = NULL;
    if (to->group->file != group->file)
        return error_set(error, ERROR_INVALID, "a link cannot be moved to another file");
    if (link_require(group, name, &from, error) < 0 ||
        check_not_synthetic(from->owned, error) < 0 || check_group_writable(group, error) < 0 ||
        move_link(from, to, error) < 0)
        return -1;
    return restart_order(group, error);
}

int edit_link_delete(model_object *group, const char *name, error_report *error)
{
    group_link *link = NULL;
    if (link_require(group, name, &link, error) < 0 || check_group_writable(group, error) < 0 ||
        orphan_unlink(link, error) < 0)
        return -1;
    return restart_order(group, error);
}
