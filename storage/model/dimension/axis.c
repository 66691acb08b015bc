/* Which scale an axis has, and which datasets use a scale. */
#include "storage/model/dimension/dimension.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"

#include <stdlib.h>

int dimension_list_members(model_object *group, model_index index, object_list *datasets,
                           error_report *error)
{
    if (dimensions_show_group(group, error) < 0)
        return fail_unless_damaged(error);
    return dimension_list_datasets(group, index, datasets, error);
}

int dimension_users(model_object *scale, object_list *users, error_report *error)
{
    if (dimension_complete_dataset(scale, error) < 0)
        return -1;
    model_attribute *list = attribute_set_get(&scale->attributes, SCALE_USERS);
    if (!list)
        return 0;
    int status = -1;
    /* Retained, since following a reference may add synthetic uses, and so replace the attribute.
     */
    list->users++;
    if (attribute_materialize(list, error) < 0)
        goto done;
    for (size_t i = 0; i < attribute_element_count(list); i++) {
        byte_view element = dimension_element(list, TYPE_COMPOUND, i);
        model_object *user = NULL;
        if (element.size == 0)
            continue;
        if (dimension_follow(scale->file, list->type->members[0].type, element, &user, error) < 0 ||
            (user && object_list_append(users, user, error) < 0))
            goto done;
    }
    status = 0;
done:
    attribute_release(list);
    return status;
}

static int add_if_coordinate(model_object *dataset, object_list *coordinates, error_report *error)
{
    if (object_reload(dataset, error) < 0)
        return -1;
    if (dataset->dataset->space.rank < 2)
        return 0;
    if (dimensions_show_object(dataset, error) < 0 || dimension_load_attributes(dataset, error) < 0)
        return -1;
    return dataset_is_scale(dataset) ? object_list_append(coordinates, dataset, error) : 0;
}

static int list_coordinates(model_object *group, bool is_top, object_list *coordinates,
                            error_report *error)
{
    size_t cursor = 0;
    if (group_load(group, error) < 0)
        return fail_unless_damaged(error);
    for (const group_link *link; (link = map_next(&group->group->links, &cursor));) {
        model_object *member = link->owned;
        if (member && member->group && list_coordinates(member, false, coordinates, error) < 0)
            return -1;
        if (member && member->dataset && !is_top &&
            add_if_coordinate(member, coordinates, error) < 0)
            return -1;
    }
    return 0;
}

int dimension_list_coordinates_below(model_object *group, object_list *coordinates,
                                     error_report *error)
{
    return list_coordinates(group, true, coordinates, error);
}

/* In creation order, since netCDF makes dimensions before the variables that use them. */
static int find_by_id(model_object *group, int32_t id, model_object **scale, error_report *error)
{
    if (dimensions_show_group(group, error) < 0 || group_sort(group, INDEX_BY_CREATION, error) < 0)
        return fail_unless_damaged(error);
    for (size_t i = 0; i < group_link_count(group) && !*scale; i++) {
        model_object *member = group->group->sorted[INDEX_BY_CREATION].links[i]->owned;
        if (!member || !member->dataset)
            continue;
        if (object_reload(member, error) < 0 || dimension_load_attributes(member, error) < 0)
            return -1;
        if (dataset_is_scale(member) && dimension_id(member, NETCDF_ID, 0) == id &&
            member->dataset->space.rank > 0)
            *scale = member;
    }
    return *scale ? dimensions_show_object(*scale, error) : 0;
}

int dimension_of_axis(model_object *dataset, unsigned axis, model_object **scale,
                      error_report *error)
{
    if (dimension_complete_dataset(dataset, error) < 0)
        return -1;
    *scale = axis == 0 && dataset_is_scale(dataset) ? dataset : NULL;
    if (!*scale && attribute_set_get(&dataset->attributes, SCALES_ATTACHED))
        return dimension_attached(dataset, axis, scale, error);
    int32_t id = dimension_id(dataset, NETCDF_AXES, axis);
    for (model_object *group = object_parent(dataset); id >= 0 && group && !*scale;
         group = object_parent(group))
        if (find_by_id(group, id, scale, error) < 0)
            return -1;
    return 0;
}
