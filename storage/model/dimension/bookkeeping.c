/* Reading what documents and attributes say of a dataset's dimensions. */
#include "storage/model/dimension/dimension.h"

#include <string.h>

byte_view dimension_element(const model_attribute *attribute, type_class kind, size_t position)
{
    if (!attribute || attribute->type->kind != kind || !type_is_variable(attribute->type) ||
        position >= attribute_element_count(attribute))
        return (byte_view){0};
    return ((const byte_view *)value_list_elements(&attribute->values))[position];
}

bool dimension_is_placeholder(const model_object *dataset)
{
    return dataset_is_scale(dataset) &&
           attribute_text_starts_with(dataset, SCALE_NAME, PLACEHOLDER_NAME);
}

bool dimension_is_netcdf(const model_object *dataset)
{
    return dimension_is_placeholder(dataset) ||
           (dataset_is_scale(dataset) && dimension_id(dataset, NETCDF_ID, 0) >= 0);
}

int32_t dimension_id(const model_object *dataset, const char *name, size_t position)
{
    const model_attribute *attribute = attribute_set_get(&dataset->attributes, name);
    if (!attribute || !type_is_plain_number(attribute->type) ||
        position >= attribute_element_count(attribute))
        return -1;
    const uint8_t *elements = value_list_elements(&attribute->values);
    double id = value_to_double(attribute->type, elements + position * attribute->type->size);
    return id >= 0 && id < INT32_MAX ? (int32_t)id : -1;
}

byte_view dimension_label(const model_object *dataset, unsigned axis)
{
    byte_view label =
        dimension_element(attribute_set_get(&dataset->attributes, AXIS_LABELS), TYPE_STRING, axis);
    return value_is_null_string(label) ? (byte_view){0} : label;
}

const json *nczarr_array_record(const model_object *dataset)
{
    return nczarr_record(dataset, "_nczarr_array", "_NCZARR_ARRAY");
}

const json *nczarr_dimensions(const model_object *group)
{
    const json *record = nczarr_record(group, "_nczarr_group", "_NCZARR_GROUP");
    const json *dimensions = json_get(record, json_get(record, "dims") ? "dims" : "dimensions");
    return json_kind_of(dimensions) == JSON_OBJECT ? dimensions : NULL;
}

bool nczarr_is_unlimited(const model_object *group, const char *name)
{
    const json *declared = NULL;
    for (; group && !declared; group = object_parent(group))
        declared = json_get(nczarr_dimensions(group), name);
    const json *unlimited = json_get(declared, "unlimited");
    int64_t flag = 0;
    return json_is_true(unlimited) || (json_to_int64(unlimited, &flag) && flag);
}

static bool is_in_list(const char *list, const char *name)
{
    while (*list) {
        size_t length = strcspn(list, ",");
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        list += length + (list[length] == ',');
    }
    return false;
}

bool dimension_is_unlimited(const model_object *group, const char *name)
{
    const char *growing = group->file->growing_dimension;
    return (growing && strcmp(name, growing) == 0) ||
           is_in_list(group->file->options.unlimited, name) || nczarr_is_unlimited(group, name);
}

const json *dimension_stored_names(const model_object *dataset)
{
    object_json stored = object_stored_json(dataset);
    const json *nczarr = nczarr_array_record(dataset);
    const json *places[] = {json_get(stored.array, "dimension_names"),
                            json_get(stored.attributes, "_ARRAY_DIMENSIONS"),
                            json_get(nczarr, "dimension_references"), json_get(nczarr, "dimrefs")};
    const zarr_array *array = dataset_metadata(dataset);
    for (size_t i = 0; array && i < COUNT_OF(places); i++)
        if (json_kind_of(places[i]) == JSON_ARRAY && json_count(places[i]) == array->rank)
            return places[i];
    return NULL;
}

bool dimension_is_foreign(const model_object *dataset)
{
    if (!dataset->dataset || dataset->dimensions.is_taken_over)
        return false;
    const json *names = dimension_stored_names(dataset);
    if (!names)
        return false;
    const json *ours = json_get(json_get(object_stored_json(dataset).hints, "dimensions"), "names");
    return !(ours && json_equal(names, ours));
}

static const json *item_at(const json *list, unsigned position)
{
    const json *item = json_first(list);
    while (item && position-- > 0)
        item = json_next(item);
    return item;
}

/* Takes the path of each group down to this one off the front of a name, as far as they match. */
static const char *without_groups(const model_object *group, const char *name, bool *matches)
{
    if (!group || !object_parent(group))
        return name;
    name = without_groups(object_parent(group), name, matches);
    size_t length = strlen(group->primary->name);
    *matches = *matches && strncmp(name, group->primary->name, length) == 0 && name[length] == '/';
    return *matches ? name + length + 1 : name;
}

const char *dimension_stored_name(const model_object *dataset, unsigned axis)
{
    const json *hint = json_get(object_stored_json(dataset).hints, "dimensions");
    const json *names =
        dimension_is_foreign(dataset) ? dimension_stored_names(dataset) : json_get(hint, "netcdf");
    const char *name = json_text(item_at(names, axis));
    /* NCZarr gives a dimension's whole path, and so does kerchunk, but for its first slash. */
    if (name && name[0] == '/')
        name = strrchr(name, '/') + 1;
    else if (name && strchr(name, '/'))
        name = without_groups(object_parent(dataset), name, &(bool){true});
    return name && *name ? name : NULL;
}

uint64_t dimension_stored_length(const model_object *dataset, unsigned axis)
{
    uint64_t extent = dataset->dataset->space.extent[axis];
    uint64_t length = 0;
    const json *shape = json_get(object_stored_json(dataset).array, "shape");
    const json *stated = json_kind_of(shape) == JSON_NUMBER ? shape : item_at(shape, axis);
    return json_to_uint64(stated, &length) && length > extent ? length : extent;
}

uint64_t dimension_name_hash(const model_object *scale)
{
    const group_link *link = scale ? scale->primary : NULL;
    return link ? hash_bytes(link->name, strlen(link->name)) : 0;
}
