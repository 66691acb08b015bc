#include "storage/model/api/link.h"

#include "storage/model/api/object.h"
#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"
#include "storage/model/parallel/ranks.h"
#include "storage/model/save/staging.h"

static model_link describe(const group_link *link)
{
    return (model_link){link->name,
                        link->link_class,
                        link->utf8,
                        link->order == NO_ORDER ? 0 : link->order,
                        buffer_view(&link->value),
                        link->owned ? link->owned->token : link->target.token};
}

int model_link_find(model_object *group, const char *name, model_link *link, bool *found,
                    error_report *error)
{
    group_link *entry = NULL;
    if (dimensions_show_link(group, name, error) < 0 ||
        link_look_up(group, name, &entry, error) < 0)
        return -1;
    *found = entry != NULL;
    if (entry)
        *link = describe(entry);
    return 0;
}

int model_link_confirm(model_object *group, const char *name, error_report *error)
{
    group_link *link = group->group ? group_get(group, name) : NULL;
    model_object *target = NULL;
    if (link && link_target(link, &target, error) < 0)
        return -1;
    return target ? children_confirm(target, error) : 0;
}

int model_link_open(model_object *group, const char *name, model_object **object,
                    error_report *error)
{
    group_link *link = NULL;
    model_object *target = NULL;
    if (dimensions_show_link(group, name, error) < 0 ||
        link_require(group, name, &link, error) < 0 || link_target(link, &target, error) < 0)
        return -1;
    if (!target)
        return error_set(error, ERROR_INVALID, "\"%s\" is not a hard link", name);
    if (dimensions_show_object(target, error) < 0)
        return -1;
    *object = model_object_retain(target);
    return 0;
}

int model_link_count(model_object *group, size_t *count, error_report *error)
{
    if (dimensions_show_group(group, error) < 0)
        return -1;
    *count = group_link_count(group);
    return 0;
}

int model_link_at(model_object *group, model_index index, size_t position, model_link *link,
                  error_report *error)
{
    if (dimensions_show_group(group, error) < 0 || group_sort(group, index, error) < 0)
        return -1;
    if (position >= group_link_count(group))
        return error_set(error, ERROR_NOT_FOUND, "index out of bound");
    *link = describe(group->group->sorted[index].links[position]);
    return 0;
}

int model_link_next_order(model_object *group, int64_t *order, error_report *error)
{
    const group_state *state = group->group;
    if ((!state || (state->next_order == NO_ORDER && group->properties.link_order)) &&
        dimensions_show_group(group, error) < 0)
        return -1;
    *order = !state || state->next_order == NO_ORDER ? 0 : state->next_order;
    return 0;
}

int model_link_create(const model_place *place, int link_class, byte_view value,
                      error_report *error)
{
    if (dimensions_show_place(place, error) < 0)
        return -1;
    return edit_link_create(place, link_class, value, error);
}

int model_link_create_hard(const model_place *place, model_object *target, error_report *error)
{
    model_file *file = place->group->file;
    if (ranks_begin_change(file, error) < 0)
        return -1;
    int status =
        dimensions_show_place(place, error) < 0 ? -1 : edit_link_create_hard(place, target, error);
    return ranks_agree(file, status, error);
}

/* Keys may move or go, so nothing may still be on its way to them. */
static int begin_removal(model_file *file, error_report *error)
{
    staging_wait(file);
    if (ranks_begin_change(file, error) < 0)
        return -1;
    /* Ranks wait for each other meanwhile. */
    kv_expect_burst(file->store, !file->communicator);
    return 0;
}

static int end_removal(model_file *file, int status, error_report *error)
{
    kv_expect_burst(file->store, false);
    return ranks_agree(file, status, error);
}

int model_link_move(model_object *group, const char *name, const model_place *to,
                    error_report *error)
{
    model_file *file = group->file;
    if (begin_removal(file, error) < 0)
        return -1;
    int status =
        dimensions_show_link(group, name, error) < 0 || dimensions_show_place(to, error) < 0
            ? -1
            : edit_link_move(group, name, to, error);
    return end_removal(file, status, error);
}

int model_link_delete(model_object *group, const char *name, error_report *error)
{
    model_file *file = group->file;
    if (begin_removal(file, error) < 0)
        return -1;
    int status =
        dimensions_show_link(group, name, error) < 0 ? -1 : edit_link_delete(group, name, error);
    return end_removal(file, status, error);
}
