#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/nczarr.h"

#include <stdlib.h>
#include <string.h>

/* One element of an attribute of a variable type, or an empty view. */
static byte_view variable_element(const model_attribute *attribute, type_class kind,
                                  size_t position)
{
    if (!attribute || attribute->type->kind != kind || !type_is_variable(attribute->type) ||
        position >= attribute_element_count(attribute))
        return (byte_view){0};
    return ((const byte_view *)value_list_elements(&attribute->values))[position];
}

static bool text_starts_with(const attribute_set *set, const char *name, const char *prefix)
{
    const model_attribute *attribute = attribute_set_get(set, name);
    size_t length = strlen(prefix);
    return attribute && attribute->type->kind == TYPE_FIXED_STRING &&
           attribute->values.bytes.size >= length &&
           memcmp(attribute->values.bytes.data, prefix, length) == 0;
}

bool dimension_is_scale(const attribute_set *set)
{
    return text_starts_with(set, SCALE_CLASS, SCALE_CLASS_VALUE);
}

bool dimension_is_placeholder(const attribute_set *set)
{
    return dimension_is_scale(set) && text_starts_with(set, SCALE_NAME, PLACEHOLDER_NAME);
}

bool dimension_is_netcdf(const attribute_set *set)
{
    return dimension_is_placeholder(set) ||
           (dimension_is_scale(set) && dimension_id(set, NETCDF_ID, 0) >= 0);
}

int32_t dimension_id(const attribute_set *set, const char *name, size_t position)
{
    const model_attribute *attribute = attribute_set_get(set, name);
    if (!attribute || !type_is_plain_number(attribute->type) ||
        position >= attribute_element_count(attribute))
        return -1;
    const uint8_t *elements = value_list_elements(&attribute->values);
    double id = value_to_double(attribute->type, elements + position * attribute->type->size);
    return id >= 0 && id < INT32_MAX ? (int32_t)id : -1;
}

byte_view dimension_label(const attribute_set *set, unsigned axis)
{
    byte_view label = variable_element(attribute_set_get(set, AXIS_LABELS), TYPE_STRING, axis);
    return value_is_null_string(label) ? (byte_view){0} : label;
}

/* Damage to one node must not stop work on its neighbours. */
static int unless_damaged(int status, const error_report *error)
{
    bool damaged = status && (error->kind == ERROR_NOT_FOUND || error->kind == ERROR_CORRUPT ||
                              error->kind == ERROR_UNSUPPORTED);
    return damaged ? 0 : status;
}

int dimension_follow_reference(model_object *from, byte_view stored, object_kind kind,
                               model_object **object, error_report *error)
{
    value_reference reference = {0};
    model_object *found = NULL;
    *object = NULL;
    if (stored.size == 0)
        return 0;
    int status = value_read_reference(stored, &reference, error);
    if (status == 0 && !reference.file)
        status = model_target_resolve(model_object_file(from), &reference.target, &found, error);
    value_reference_clear(&reference);
    if (status == 0 && found && model_object_kind(found) == kind)
        *object = found;
    else if (status == 0 && found)
        model_object_release(found);
    return unless_damaged(status, error);
}

/* The linked dataset, of one axis or more, that the first part of a stored element refers to. */
static int follow_first_part(model_object *from, const model_type *part_type, byte_view element,
                             model_object **dataset, error_report *error)
{
    byte_view part = {0};
    model_object *found = NULL;
    *dataset = NULL;
    if (element.size == 0 ||
        (part_type->kind != TYPE_OBJECT_REFERENCE && part_type->kind != TYPE_REFERENCE))
        return 0;
    if (value_take_part(part_type, &element, &part, error) ||
        dimension_follow_reference(from, part, OBJECT_DATASET, &found, error))
        return unless_damaged(-1, error);
    if (!found)
        return 0;
    if (object_parent(found) && model_dataset_space(found)->rank > 0)
        *dataset = found;
    model_object_release(found);
    return 0;
}

int dimension_attached(model_object *dataset, unsigned axis, model_object **scale,
                       error_report *error)
{
    attribute_set *set = NULL;
    *scale = NULL;
    if (attribute_set_load(dataset, &set, error))
        return -1;
    const model_attribute *list = attribute_set_get(set, SCALES_ATTACHED);
    byte_view element = variable_element(list, TYPE_SEQUENCE, axis);
    if (element.size == 0)
        return 0;
    if (follow_first_part(dataset, list->type->base, element, scale, error))
        return -1;
    if (*scale &&
        (dimensions_complete_dataset(*scale, error) || attribute_set_load(*scale, &set, error)))
        return -1;
    if (*scale && !dimension_is_scale(set))
        *scale = NULL;
    return 0;
}

int dimension_users(model_object *scale, object_list *users, error_report *error)
{
    model_attribute *list = NULL;
    if (model_attribute_find(scale, SCALE_USERS, &list, error))
        return -1;
    int status = attribute_develop(list, error);
    for (size_t i = 0; list && status == 0 && i < attribute_element_count(list); i++) {
        byte_view element = variable_element(list, TYPE_COMPOUND, i);
        model_object *user = NULL;
        if (element.size > 0)
            status = follow_first_part(scale, list->type->members[0].type, element, &user, error);
        if (status == 0 && user)
            status = object_list_append(users, user, error);
    }
    model_attribute_release(list);
    return status;
}

/* Leaves `dataset` NULL unless the link is to one that opens and is stored under it. */
static int dataset_at(model_object *group, model_index index, size_t position,
                      model_object **dataset, error_report *error)
{
    model_link link;
    model_object *child = NULL;
    *dataset = NULL;
    if (model_link_at(group, index, position, &link, error))
        return -1;
    if (link.link_class != LINK_HARD)
        return 0;
    if (model_link_open(group, link.name, &child, error))
        return unless_damaged(-1, error);
    if (model_object_kind(child) == OBJECT_DATASET && object_parent(child) == group &&
        strcmp(object_link_name(child), link.name) == 0 && model_dataset_metadata(child))
        *dataset = child;
    model_object_release(child);
    return 0;
}

int dimension_list_datasets(model_object *group, object_list *datasets, error_report *error)
{
    size_t count = 0;
    /* A store that cannot be listed has no neighbours to show. */
    if (model_link_count(group, &count, error))
        return unless_damaged(-1, error);
    for (size_t i = 0; i < count; i++) {
        model_object *dataset = NULL;
        if (dataset_at(group, INDEX_BY_NAME, i, &dataset, error) ||
            (dataset && object_list_append(datasets, dataset, error)))
            return -1;
    }
    return 0;
}

/* In creation order, since netCDF makes dimensions before the variables that use them. */
static int find_by_id(model_object *group, int32_t id, model_object **scale, error_report *error)
{
    size_t count = 0;
    if (model_link_count(group, &count, error))
        return unless_damaged(-1, error);
    for (size_t i = 0; i < count && !*scale; i++) {
        model_object *dataset = NULL;
        attribute_set *set = NULL;
        if (dataset_at(group, INDEX_BY_CREATION, i, &dataset, error) ||
            (dataset && attribute_set_load(dataset, &set, error)))
            return -1;
        if (dataset && dimension_is_scale(set) && dimension_id(set, NETCDF_ID, 0) == id &&
            model_dataset_space(dataset)->rank > 0)
            *scale = dataset;
    }
    return 0;
}

int dimension_of_axis(model_object *dataset, unsigned axis, model_object **scale,
                      error_report *error)
{
    attribute_set *set = NULL;
    if (dimensions_complete_dataset(dataset, error) || attribute_set_load(dataset, &set, error))
        return -1;
    if (axis == 0 && dimension_is_scale(set)) {
        *scale = dataset;
        return 0;
    }
    if (attribute_set_get(set, SCALES_ATTACHED))
        return dimension_attached(dataset, axis, scale, error);
    int32_t id = dimension_id(set, NETCDF_AXES, axis);
    *scale = NULL;
    for (model_object *group = object_parent(dataset); id >= 0 && group && !*scale;
         group = object_parent(group))
        if (find_by_id(group, id, scale, error))
            return -1;
    return 0;
}

const json *dimension_stored_names(const model_object *dataset)
{
    object_json stored = object_stored_json(dataset);
    const json *nczarr = nczarr_array_record(dataset);
    const json *places[] = {json_get(stored.array, "dimension_names"),
                            json_get(stored.attributes, "_ARRAY_DIMENSIONS"),
                            json_get(nczarr, "dimension_references"), json_get(nczarr, "dimrefs")};
    const zarr_array *array = model_dataset_metadata(dataset);
    for (size_t i = 0; array && i < COUNT_OF(places); i++)
        if (json_kind_of(places[i]) == JSON_ARRAY && json_count(places[i]) == array->rank)
            return places[i];
    return NULL;
}

bool dimension_is_foreign(model_object *dataset)
{
    const attribute_set *set = *object_attribute_slot(dataset);
    if (model_object_kind(dataset) != OBJECT_DATASET || (set && set->dimensions.adopted))
        return false;
    const json *names = dimension_stored_names(dataset);
    const json *ours = json_get(json_get(object_stored_json(dataset).hints, "dimensions"), "names");
    return names && !(ours && json_equal(names, ours));
}

static const json *item_at(const json *list, unsigned position)
{
    const json *item = json_first(list);
    while (item && position-- > 0)
        item = json_next(item);
    return item;
}

const char *dimension_stored_name(model_object *dataset, unsigned axis)
{
    const json *hint = json_get(object_stored_json(dataset).hints, "dimensions");
    const json *names =
        dimension_is_foreign(dataset) ? dimension_stored_names(dataset) : json_get(hint, "netcdf");
    const char *name = json_text(item_at(names, axis));
    /* NCZarr gives a dimension's whole path. */
    if (name && name[0] == '/')
        name = strrchr(name, '/') + 1;
    return name && *name ? name : NULL;
}

uint64_t dimension_stored_length(const model_object *dataset, unsigned axis)
{
    uint64_t extent = model_dataset_space(dataset)->extent[axis];
    uint64_t length = 0;
    const json *shape = json_get(object_stored_json(dataset).array, "shape");
    return json_to_uint64(item_at(shape, axis), &length) && length > extent ? length : extent;
}
