/* The records that netCDF's own Zarr driver keeps among a store's attributes. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/format/attribute_key.h"
#include "storage/model/format/hints.h"
#include "storage/model/object/failure.h"

#include <stdio.h>
#include <stdlib.h>

bool nczarr_is_in_use(const model_file *file)
{
    return json_get(object_stored_json(file->root).attributes, "_nczarr_group") != NULL;
}

/* Has the flush store the record, if that is a change. */
static int store_record(model_object *object, const char *key, const json *record,
                        error_report *error)
{
    attribute_changes *changes = &object->attributes.changes;
    if (json_equal(record, json_get(object_stored_json(object).attributes, key)))
        return 0;
    if (object_touch(object, error) < 0 || attribute_changes_remove(changes, key, error) < 0)
        return -1;
    return json_set(changes->values, key, json_copy(record), error);
}

/* Lets `fill` change a copy of the stored record, and stores the result. */
static int update_record(model_object *object, const char *key,
                         int (*fill)(model_object *, json *, error_report *), error_report *error)
{
    const json *stored = json_get(object_stored_json(object).attributes, key);
    json *record = json_kind_of(stored) == JSON_OBJECT ? json_copy(stored) : json_new_object();
    if (!record)
        return error_no_memory(error);
    int status = fill(object, record, error) < 0 ? -1 : store_record(object, key, record, error);
    json_free(record);
    return status;
}

/* NCZarr infers the type of an attribute that it has none for. */
static int note_type(const model_attribute *attribute, json *types, error_report *error)
{
    const model_type *type = attribute->type;
    char name[8];
    if (type->kind == TYPE_FIXED_STRING && attribute->space.rank == 0)
        return json_set(types, attribute->key, json_new_text(">S1"), error);
    if (!type_is_plain_number(type) || (type->kind == TYPE_FLOAT && type->size == 2))
        return 0;
    int letter = type->kind == TYPE_FLOAT ? 'f' : type->is_signed ? 'i' : 'u';
    (void)snprintf(name, sizeof name, "<%c%u", letter, (unsigned)type->size % 10);
    return json_set(types, attribute->key, json_new_text(name), error);
}

static int fill_types(model_object *object, json *record, error_report *error)
{
    const attribute_set *set = &object->attributes;
    json *types = hints_member(record, "types", error);
    if (!types)
        return -1;
    JSON_EACH (hint, set->changes.hints) {
        if (!attribute_key_is_reserved(json_key(hint)))
            hints_remove(types, json_key(hint));
    }
    for (size_t i = 0; i < set->in_order.count; i++)
        if (json_get(set->changes.values, set->in_order.items[i]->key) &&
            note_type(set->in_order.items[i], types, error) < 0)
            return -1;
    return 0;
}

int nczarr_update_types(model_object *object, error_report *error)
{
    return object->attributes.changes.hints
               ? update_record(object, "_nczarr_attr", fill_types, error)
               : 0;
}

static int declare_scale(const model_object *scale, json *dimensions, error_report *error)
{
    const char *name = scale->primary->name;
    uint64_t length = dimension_stored_length(scale, 0);
    if (length < scale->dimensions.length)
        length = scale->dimensions.length;
    /* The `unlimited` option says how to show a dimension, not how to store it. */
    bool unlimited = json_get(nczarr_dimensions(object_parent(scale)), name)
                         ? nczarr_is_unlimited(object_parent(scale), name)
                         : scale->dataset->space.maximum[0] == MODEL_UNLIMITED;
    if (!unlimited)
        return json_set(dimensions, name, json_new_uint64(length), error);
    json *declared = hints_member(dimensions, name, error);
    if (!declared || json_set(declared, "size", json_new_uint64(length), error) < 0)
        return -1;
    return json_set(declared, "unlimited", json_new_int64(1), error);
}

static int has_all_scales(model_object *dataset, bool *has_all, error_report *error)
{
    unsigned rank = dataset->dataset->space.rank;
    *has_all = rank > 0 && rank == dataset_metadata(dataset)->rank;
    for (unsigned axis = 0; axis < rank && *has_all; axis++) {
        model_object *scale = NULL;
        if (dimension_of_axis(dataset, axis, &scale, error) < 0)
            return -1;
        *has_all = scale && object_is_attached(scale);
    }
    return 0;
}

static int fill_array(model_object *dataset, json *record, error_report *error)
{
    json *references = json_new_array();
    if (json_set(record, "dimension_references", references, error) < 0)
        return -1;
    for (unsigned axis = 0; axis < dataset->dataset->space.rank; axis++) {
        model_object *scale = NULL;
        model_target target;
        if (dimension_of_axis(dataset, axis, &scale, error) < 0 ||
            object_target(scale, &target, error) < 0)
            return -1;
        int status = json_append(references, json_new_text(target.path), error);
        free(target.path);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* NCZarr can read only an array whose axes are all dimensions. */
static int list_array(model_object *dataset, json *arrays, error_report *error)
{
    bool is_readable = nczarr_array_record(dataset) != NULL;
    if (!dimension_is_foreign(dataset) &&
        (has_all_scales(dataset, &is_readable, error) < 0 ||
         (is_readable && update_record(dataset, "_nczarr_array", fill_array, error) < 0)))
        return -1;
    return is_readable ? json_append(arrays, json_new_text(dataset->primary->name), error) : 0;
}

static int list_dataset(model_object *dataset, json *record, error_report *error)
{
    if (dimension_load_attributes(dataset, error) < 0 ||
        (dataset_is_scale(dataset) && dataset->dataset->space.rank > 0 &&
         declare_scale(dataset, json_get(record, "dimensions"), error) < 0))
        return -1;
    return dimension_is_placeholder(dataset) || dataset->properties.sources ||
                   dataset->life == LIFE_FAILED
               ? 0
               : list_array(dataset, json_get(record, "arrays"), error);
}

static int fill_group(model_object *group, json *record, error_report *error)
{
    int status = -1;
    object_list datasets = {0};
    if (json_set(record, "dimensions", json_new_object(), error) < 0 ||
        json_set(record, "arrays", json_new_array(), error) < 0 ||
        json_set(record, "groups", json_new_array(), error) < 0 ||
        dimensions_show_group(group, error) < 0 ||
        dimension_list_datasets(group, INDEX_BY_CREATION, &datasets, error) < 0)
        goto done;
    for (size_t i = 0; i < datasets.count; i++)
        if (list_dataset(datasets.items[i], record, error) < 0)
            goto done;
    if (group_sort(group, INDEX_BY_CREATION, error) < 0)
        goto done;
    for (size_t i = 0; i < group_link_count(group); i++) {
        const group_link *link = group->group->sorted[INDEX_BY_CREATION].links[i];
        if (link->owned && link->owned->group &&
            json_append(json_get(record, "groups"), json_new_text(link->name), error) < 0)
            goto done;
    }
    status = 0;
done:
    free((void *)datasets.items);
    return status;
}

int nczarr_update_group(model_object *group, error_report *error)
{
    return update_record(group, "_nczarr_group", fill_group, error);
}
