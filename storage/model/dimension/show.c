/* The part of the view that concerns one object at a time. */
#include "storage/kv/resolver/programs.h"
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

enum {
    NETCDF_MAX_NAME = 256
};

/* Invariant 1: the hinted extent holds only while no other program has used the padding. */
static int hide_padding(model_object *dataset, const json *padded, error_report *error)
{
    dataset_state *state = dataset->dataset;
    model_space space = state->space;
    uint64_t shape[MAX_RANK];
    bool is_blank = true;
    if (!hints_read_lengths(json_get(padded, "shape"), space.rank, shape) ||
        !hints_read_lengths(json_get(padded, "extent"), space.rank, space.extent) ||
        (state->metadata->unsupported && !dataset->properties.sources))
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
        const char *name = dataset_is_placeholder(dataset) ? dataset->primary->name
                                                           : dimension_stored_name(dataset, axis);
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
    if (object->file->growing_dimension ||
        (object->dataset->is_foreign && object->form == FORM_NODE && !json_get(hints, "maximum")))
        show_unlimited(object);
    object->dimensions.is_as_loaded = false;
    return 0;
}

static int list_datasets(model_object *group, model_index index, bool parses_all,
                         object_list *datasets, error_report *error)
{
    /* A store that cannot be listed has no neighbours to show. */
    if (links_verify(group, error) < 0 || group_sort(group, index, error) < 0)
        return fail_unless_damaged(error);
    for (size_t i = 0; i < group_link_count(group); i++) {
        model_object *member = group->group->sorted[index].links[i]->owned;
        if (!member || !member->dataset || (member->unparsed && !parses_all))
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

int dimension_list_datasets(model_object *group, model_index index, object_list *datasets,
                            error_report *error)
{
    return list_datasets(group, index, true, datasets, error);
}

int dimension_list_named(model_object *group, object_list *datasets, error_report *error)
{
    return list_datasets(group, INDEX_BY_NAME, false, datasets, error);
}

/* True of an array whose axes another program has named, and of a group that holds one. */
static int is_meant_for_netcdf(model_object *object, bool *is_meant, error_report *error)
{
    object_list datasets = {0};
    int status = object->group ? dimension_list_named(object, &datasets, error) : 0;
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
    bool is_meant = programs_need_netcdf_form(true);
    if (!is_meant && is_meant_for_netcdf(attribute->owner, &is_meant, error) < 0)
        return -1;
    if (!is_meant)
        return 0;
    byte_buffer text = {0};
    int status = json_print(stored, &text, error);
    if (status == 0)
        status = attribute_set_text(attribute, buffer_view(&text),
                                    attribute->owner->file->options.text_is_char, error);
    buffer_free(&text);
    return status;
}

/* netCDF passes over an attribute whose enum it has not met, so booleans show as their bytes. */
static int show_inferred(model_attribute *attribute, error_report *error)
{
    model_type *type = attribute->type;
    if (attribute->space.rank > 1)
        return show_matrix_as_text(attribute, error);
    if (type_is_boolean(type) && type != attribute->owner->type &&
        programs_need_netcdf_form(true)) {
        attribute->type = type_retain(type->base);
        type_release(type);
    }
    return 0;
}

/* Tools that translate netCDF files may copy netCDF's own records as ordinary attributes, and it
 * would trust them. A longer name overruns its callers' buffers. */
static bool is_withheld(const model_attribute *attribute, const char *name)
{
    static const char QUANTIZE[] = "_Quantize";
    if (strlen(name) > NETCDF_MAX_NAME)
        return programs_called_by_netcdf();
    bool is_one_integer =
        attribute->type->kind == TYPE_INTEGER && attribute_element_count(attribute) == 1;
    bool misleads = strcmp(name, NETCDF_ID) == 0 || strcmp(name, NETCDF_AXES) == 0 ||
                    strcmp(name, SCALES_ATTACHED) == 0 || strcmp(name, NETCDF_CLASSIC) == 0 ||
                    (strncmp(name, QUANTIZE, strlen(QUANTIZE)) == 0 && !is_one_integer);
    return misleads && programs_need_netcdf_form(true);
}

/* netCDF lists a name as it is stored, but looks it up in Unicode's composed form. ncdump stops at
 * one that begins with a space or a control character. */
static int show_name(attribute_set *set, model_attribute *attribute, error_report *error)
{
    bool begins_blank = (uint8_t)attribute->name[0] <= ' ', is_ascii = true;
    for (const char *at = attribute->name; *at; at++)
        is_ascii &= (uint8_t)*at < 0x80;
    if ((is_ascii && !begins_blank) || !programs_need_netcdf_form(true))
        return 0;
    char *name = programs_compose_name(attribute->name);
    if (!name)
        return error_no_memory(error);
    if (*name && begins_blank)
        *name = '_';
    int status = 0;
    const model_attribute *holder = attribute_set_get(set, name);
    if (!holder && *name && !is_withheld(attribute, name))
        status = attribute_set_rename(set, attribute, name, error);
    else if (holder != attribute)
        attribute_set_remove(set, attribute);
    free(name);
    return status;
}

int dimension_load_attributes(model_object *object, error_report *error)
{
    attribute_set *set = &object->attributes;
    if (attributes_load(object, error) < 0)
        return -1;
    if (!set->is_as_loaded)
        return 0;
    for (size_t i = set->in_order.count; i-- > 0;) {
        model_attribute *attribute = set->in_order.items[i];
        if (!attribute->is_inferred || attribute->users > 1)
            continue;
        if (is_withheld(attribute, attribute->name))
            attribute_set_remove(set, attribute);
        else if (show_inferred(attribute, error) < 0 || show_name(set, attribute, error) < 0)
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
