/* The part of the view that concerns one object at a time. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

/* Invariant 1: the hinted extent holds only while no other program has used the padding. */
static int hide_padding(model_object *dataset, const json *padded, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space space = state->space;
    uint64_t shape[MAX_RANK];
    bool is_blank = true;
    if (!hints_read_lengths(json_get(padded, "shape"), space.rank, shape) ||
        !hints_read_lengths(json_get(padded, "extent"), space.rank, space.extent) ||
        state->metadata->unsupported)
        return 0;
    for (unsigned axis = 0; axis < space.rank; axis++)
        if (shape[axis] != state->shape[axis] || space.extent[axis] > shape[axis])
            return 0;
    /* A damaged chunk counts as data, and is reported when it is read. */
    if (dataset->form == FORM_NODE &&
        (dataset_open_chunks(dataset, error) < 0 ||
         padding_is_blank(state->chunks, state->metadata, &space, &is_blank, error) < 0))
        return error->kind == ERROR_CORRUPT ? 0 : -1;
    if (is_blank)
        dataset_load_space(dataset, space.extent);
    return 0;
}

static void show_unlimited(model_object *dataset)
{
    model_space *space = &dataset->dataset->space;
    const model_object *group = object_parent(dataset);
    for (unsigned axis = 0; group && axis < space->rank; axis++) {
        const char *name = dimension_stored_name(dataset, axis);
        if (name && dimension_is_unlimited(group, name))
            space->maximum[axis] = MODEL_UNLIMITED;
    }
}

int dimensions_show_object(model_object *object, error_report *error)
{
    if (!object->dimensions.is_as_loaded || object->damage)
        return 0;
    const json *hints = hints_of(object->document);
    if (json_get(hints, "padded") && hide_padding(object, json_get(hints, "padded"), error) < 0)
        return -1;
    if (object->dataset->is_foreign && object->form == FORM_NODE && !json_get(hints, "maximum"))
        show_unlimited(object);
    object->dimensions.is_as_loaded = false;
    return 0;
}

int dimension_list_datasets(model_object *group, model_index index, object_list *datasets,
                            error_report *error)
{
    /* A store that cannot be listed has no neighbours to show. */
    if (links_verify(group, error) < 0 || group_sort(group, index, error) < 0)
        return fail_unless_damaged(error);
    for (size_t i = 0; i < group_link_count(group); i++) {
        model_object *member = group->group->sorted[index][i]->owned;
        if (!member || !member->dataset)
            continue;
        if (object_reload(member, error) < 0 || dimensions_show_object(member, error) < 0) {
            if (fail_unless_damaged(error) < 0)
                return -1;
        } else if (dataset_metadata(member) && object_list_append(datasets, member, error) < 0) {
            return -1;
        }
    }
    return 0;
}

/* True of an array whose axes another program has named, and of a group that holds one. */
static int is_meant_for_netcdf(model_object *object, bool *is_meant, error_report *error)
{
    object_list datasets = {0};
    int status =
        object->group ? dimension_list_datasets(object, INDEX_BY_NAME, &datasets, error) : 0;
    *is_meant = dimension_is_foreign(object);
    for (size_t i = 0; i < datasets.count; i++)
        *is_meant |= dimension_is_foreign(datasets.items[i]);
    free((void *)datasets.items);
    return status;
}

/* One attribute of several axes makes netCDF refuse all of an object's. So it shows as JSON text.
 */
static int show_matrix_as_text(model_attribute *attribute, error_report *error)
{
    const json *stored = json_get(object_stored_json(attribute->owner).attributes, attribute->key);
    bool is_meant = false;
    if (is_meant_for_netcdf(attribute->owner, &is_meant, error) < 0)
        return -1;
    if (!is_meant)
        return 0;
    value_list text = {0};
    model_type *type = type_new_string(0, STRING_NULL_TERMINATED, true, error);
    if (!type || json_print(stored, &text.bytes, error) < 0 ||
        value_list_end_element(&text, error) < 0) {
        type_release(type);
        value_list_free(&text);
        return -1;
    }
    value_list_finish(&text);
    attribute_clear_value(attribute);
    attribute->type = type;
    attribute->values = text;
    return 0;
}

int dimension_load_attributes(model_object *object, error_report *error)
{
    attribute_set *set = &object->attributes;
    if (attributes_load(object, error) < 0)
        return -1;
    if (!set->is_as_loaded)
        return 0;
    for (size_t i = 0; i < set->in_order.count; i++) {
        model_attribute *attribute = set->in_order.items[i];
        if (attribute->is_inferred && attribute->space.rank > 1 && attribute->users == 1 &&
            show_matrix_as_text(attribute, error) < 0)
            return -1;
    }
    if (synthesize_cf_attributes(object, error) < 0)
        return -1;
    set->is_as_loaded = false;
    return 0;
}

bool dimensions_are_recorded(const model_object *object)
{
    const attribute_list *attributes = &object->attributes.in_order;
    for (size_t i = 0; i < attributes->count; i++)
        if (attribute_is_bookkeeping(attributes->items[i]->name))
            return true;
    return false;
}
