/* Making, moving and deleting links. */
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

static group_link *new_link(const model_place *place, int link_class, error_report *error)
{
    model_object *group = place->group;
    group_link *link = NULL;
    int64_t order = 0;
    if (*place->name == '\0' || strchr(place->name, '/')) { /* invariant 9 */
        error_format(error, ERROR_INVALID, "\"%s\" is not the name of one link", place->name);
        return NULL;
    }
    if (strcmp(place->name, ".") == 0) {
        error_format(error, ERROR_EXISTS, "the name \".\" already exists");
        return NULL;
    }
    if (link_look_up(group, place->name, &link, error) || extras_load(group, error) ||
        object_check_writable(group, error) || model_link_next_order(group, &order, error) ||
        !(link = group_add_link(group, place->name, link_class, error)))
        return NULL;
    link->utf8 = place->utf8;
    link->order = order;
    group->group->next_order = order + 1;
    if (group->properties.link_order)
        object_mark(group, CHANGED_ORDER);
    return link;
}

int model_link_create(const model_place *place, int link_class, byte_view value,
                      error_report *error)
{
    group_link *link = new_link(place, link_class, error);
    if (!link)
        return -1;
    if (buffer_append(&link->value, value.data, value.size, error) == 0 &&
        extras_record(link, error) == 0)
        return 0;
    group_remove_link(link);
    return -1;
}

static int check_is_real(const model_object *object, error_report *error)
{
    if (!object || !object->dataset || object->storage != STORED_NOWHERE)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "it only stands for a Zarr dimension name, and cannot be moved or linked to");
}

static bool lies_within(const model_object *group, const model_object *object)
{
    while (group != object && group->home)
        group = group->home->group;
    return group == object;
}

/* Takes an object from its home, if it has one, to `link`. A failure changes nothing. */
static int move_home(model_object *object, group_link *link, error_report *error)
{
    group_link *old = object->home;
    if (orphan_adopt(object, link, error)) {
        link->resident = NULL;
        object->home = old;
        return -1;
    }
    int result = old ? extras_erase(old, error) : 0;
    if (old) {
        old->resident = NULL;
        group_remove_link(old);
    }
    return result;
}

static int point_at(group_link *link, model_object *target, error_report *error)
{
    /* A reference to it must find it when it is no longer at this path. */
    if (target->home)
        object_mark(target, CHANGED_LINK);
    return model_target_of(target, &link->target, error) || extras_record(link, error) ? -1 : 0;
}

int link_create_hard(const model_place *place, model_object *target, error_report *error)
{
    unsigned count = 0;
    if (target->file != place->group->file)
        return error_set(error, ERROR_INVALID, "a hard link cannot lead to another file");
    if (object_check_writable(target, error) || check_is_real(target, error) ||
        model_object_link_count(target, &count, error))
        return -1;
    group_link *link = new_link(place, LINK_HARD, error);
    if (!link)
        return -1;
    bool needs_home = target->home ? target->home->name[0] == '/' : target != target->file->root;
    if (needs_home && !lies_within(place->group, target) ? move_home(target, link, error)
                                                         : point_at(link, target, error)) {
        if (!link->resident)
            group_remove_link(link);
        return -1;
    }
    object_set_link_count(target, count + 1);
    return 0;
}

/* For a link that is no home. */
static int move_entry(group_link *from, group_link *to, error_report *error)
{
    to->target.token = from->target.token;
    if ((from->target.path && !(to->target.path = text_format(error, "%s", from->target.path))) ||
        buffer_append(&to->value, from->value.data, from->value.size, error) ||
        extras_record(to, error) || extras_erase(from, error))
        return -1;
    group_remove_link(from);
    return 0;
}

static int move_link(model_object *group, const char *name, const model_place *to,
                     error_report *error)
{
    group_link *from = NULL;
    if (to->group->file != group->file)
        return error_set(error, ERROR_INVALID, "a link cannot be moved to another file");
    if (link_require(group, name, &from, error) || check_is_real(from->resident, error) ||
        extras_load(group, error) || object_check_writable(group, error))
        return -1;
    model_object *object = from->resident;
    if (object && lies_within(to->group, object))
        return link_create_hard(to, object, error) || orphan_unlink(from, error) ? -1 : 0;

    group_link *link = new_link(to, from->link_class, error);
    if (!link)
        return -1;
    if ((object ? move_home(object, link, error) : move_entry(from, link, error)) == 0)
        return 0;
    if (!link->resident)
        group_remove_link(link);
    return -1;
}

static int delete_link(model_object *group, const char *name, error_report *error)
{
    group_link *link = NULL;
    if (link_require(group, name, &link, error) || extras_load(group, error) ||
        object_check_writable(group, error))
        return -1;
    return orphan_unlink(link, error);
}

/* As in HDF5, creation order starts again in a group that has lost its last link. */
static int restart_order(model_object *group, error_report *error)
{
    group_state *state = group->group;
    if (state->links.count > state->hidden_count || !group->properties.link_order)
        return 0;
    if (group_load(group, error))
        return -1;
    if (state->links.count == state->hidden_count) {
        state->next_order = 0;
        object_mark(group, CHANGED_ORDER | RESTARTED_ORDER);
    }
    return 0;
}

int model_link_create_hard(const model_place *place, model_object *target, error_report *error)
{
    model_file *file = place->group->file;
    return team_begin(file, error) ? -1
                                   : team_wait(file, link_create_hard(place, target, error), error);
}

int model_link_move(model_object *group, const char *name, const model_place *to,
                    error_report *error)
{
    ahead_wait(group->file);
    if (team_begin(group->file, error))
        return -1;
    int status = move_link(group, name, to, error) || restart_order(group, error);
    return team_wait(group->file, status ? -1 : 0, error);
}

int model_link_delete(model_object *group, const char *name, error_report *error)
{
    ahead_wait(group->file);
    if (team_begin(group->file, error))
        return -1;
    int status = delete_link(group, name, error) || restart_order(group, error);
    return team_wait(group->file, status ? -1 : 0, error);
}
