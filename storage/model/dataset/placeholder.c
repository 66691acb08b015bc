/* Datasets that stand for a dimension with no variable, and are no Zarr array. */
#include "storage/model/dataset/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"

#include <string.h>

int dataset_set_placeholder(model_object *dataset, bool placeholder, error_report *error)
{
    if (placeholder == dataset_is_placeholder(dataset) || dataset->is_stored ||
        dataset->dataset->has_elements)
        return 0;
    if (object_check_writable(dataset, error) ||
        (!placeholder && dataset->home && object_check_writable(dataset->home->group, error)) ||
        (!placeholder && dataset->home && extras_erase(dataset->home, error)))
        return -1;
    placement_leave(dataset);
    dataset->storage = placeholder ? STORED_IN_PARENT : STORED_AS_NODE;
    object_mark(dataset, CHANGED_LINK | (dataset->dataset->space.is_null ? 0 : CHANGED_SHAPE));
    return 0;
}

bool dataset_is_placeholder(const model_object *dataset)
{
    return dataset->dataset && dataset->storage != STORED_AS_NODE;
}

static model_object *make_up(model_object *group, const char *name, const model_space *space,
                             error_report *error)
{
    model_properties properties = properties_of_foreign_node();
    properties.link_order = 0;
    properties.layout = LAYOUT_CHUNKED;
    for (unsigned axis = 0; axis < space->rank; axis++)
        properties.chunk[axis] = 1;
    model_type_use use = {type_new_float(4, ENDIAN_BIG, error), NULL};
    model_object *dataset = use.type ? dataset_build(group->file, &use, space, &properties,
                                                     token_from_name(group, name), error)
                                     : NULL;
    type_release(use.type);
    group_link *link = dataset ? group_add_link(group, name, LINK_HARD, error) : NULL;
    if (!link) {
        if (dataset)
            object_free(dataset);
        return NULL;
    }
    link->resident = dataset;
    dataset->home = link;
    dataset->storage = STORED_NOWHERE;
    dataset->link_count = 1;
    dataset->users = 0;
    return dataset;
}

int dataset_make_up(model_object *group, const char *name, const model_space *space,
                    model_object **dataset, error_report *error)
{
    group_link *link = NULL;
    if (group_find(group, name, &link, error))
        return -1;
    if (!link || !link->resident || !dataset_is_placeholder(link->resident) ||
        link->resident->dataset->space.rank != space->rank)
        return (*dataset = make_up(group, name, space, error)) ? 0 : -1;

    dataset_state *state = link->resident->dataset;
    state->space = *space;
    memcpy(state->shape, space->extent, sizeof state->shape);
    if (state->chunks)
        gather_adopt_shape(state->chunks, state->shape);
    *dataset = link->resident;
    return 0;
}
