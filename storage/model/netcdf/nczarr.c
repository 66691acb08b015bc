#include "storage/model/netcdf/nczarr.h"

#include "storage/model/dimension/dimension.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its versions differ in a record's place and case. */
static const json *find_record(const model_object *object, const char *lower_case,
                               const char *upper_case)
{
    object_json stored = object_stored_json(object);
    const json *places[] = {json_get(stored.attributes, lower_case),
                            json_get(stored.attributes, upper_case),
                            json_get(stored.array, lower_case), json_get(stored.array, upper_case)};
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i])
            return places[i];
    return NULL;
}

const json *nczarr_array_record(const model_object *dataset)
{
    return find_record(dataset, "_nczarr_array", "_NCZARR_ARRAY");
}

const json *nczarr_dimensions(const model_object *group)
{
    const json *record = find_record(group, "_nczarr_group", "_NCZARR_GROUP");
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

int nczarr_attribute_type(const model_attribute *attribute, const json *value, model_type **type,
                          error_report *error)
{
    const json *record = find_record(attribute->owner, "_nczarr_attr", "_NCZARR_ATTR");
    const char *name = json_text(json_get(json_get(record, "types"), attribute->key));
    *type = NULL;
    if (!name || strlen(name) != 3)
        return 0;
    size_t size = (size_t)(name[2] - '0');
    bool wide = size == 4 || size == 8;
    const char *text = json_text(value);
    if (name[1] == 'f' && wide)
        *type = type_new_float(size, ENDIAN_LITTLE, error);
    else if ((name[1] == 'i' || name[1] == 'u') && (wide || size == 1 || size == 2))
        *type = type_new_integer(size, name[1] == 'i', ENDIAN_LITTLE, error);
    else if ((name[1] == 'S' || name[1] == 'U') && size == 1 && text && *text)
        *type = type_new_string(strlen(text), STRING_NULL_TERMINATED, false, error);
    else
        return 0;
    return *type ? 0 : -1;
}

/* Takes over `record`, which may be a failed allocation, and stores it if that is a change. */
static int store_record(model_object *object, const char *key, json *record, error_report *error)
{
    attribute_set *set = NULL;
    if (record && json_equal(record, json_get(object_stored_json(object).attributes, key))) {
        json_free(record);
        return 0;
    }
    if (attribute_set_of(object, &set, error) || object_touch(object, error) ||
        attribute_set_forget_key(set, key, error)) {
        json_free(record);
        return -1;
    }
    return json_set(set->waiting_values, key, record, error);
}

static json *copy_record(const model_object *object, const char *key)
{
    const json *stored = json_get(object_stored_json(object).attributes, key);
    return json_kind_of(stored) == JSON_OBJECT ? json_copy(stored) : json_new_object();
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

static int update_types(model_object *object, error_report *error)
{
    const attribute_set *set = *object_attribute_slot(object);
    if (!set || !set->waiting_hints)
        return 0;
    json *record = copy_record(object, "_nczarr_attr");
    int status = record ? 0 : error_no_memory(error);
    if (status == 0 && json_kind_of(json_get(record, "types")) != JSON_OBJECT)
        status = json_set(record, "types", json_new_object(), error);
    json *types = json_get(record, "types");
    JSON_EACH(hint, set->waiting_hints)
    {
        if (!attribute_key_is_reserved(json_key(hint)))
            json_free(json_detach(types, json_key(hint)));
    }
    for (size_t i = 0; status == 0 && i < set->in_order.count; i++)
        if (json_get(set->waiting_values, set->in_order.items[i]->key))
            status = note_type(set->in_order.items[i], types, error);
    if (status == 0)
        return store_record(object, "_nczarr_attr", record, error);
    json_free(record);
    return -1;
}

static int declare_scale(model_object *scale, json *dimensions, error_report *error)
{
    const attribute_set *set = *object_attribute_slot(scale);
    const char *name = object_link_name(scale);
    uint64_t length = dimension_stored_length(scale, 0);
    /* The `unlimited` option says how to show a dimension, not how to store it. */
    bool unlimited = json_get(nczarr_dimensions(object_parent(scale)), name)
                         ? nczarr_is_unlimited(object_parent(scale), name)
                         : model_dataset_space(scale)->maximum[0] == MODEL_UNLIMITED;
    json *size = json_new_uint64(length > set->dimensions.length ? length : set->dimensions.length);
    if (!unlimited)
        return json_set(dimensions, name, size, error);
    json *declared = json_new_object();
    if (json_set(dimensions, name, declared, error)) {
        json_free(size);
        return -1;
    }
    return json_set(declared, "size", size, error) ||
                   json_set(declared, "unlimited", json_new_int64(1), error)
               ? -1
               : 0;
}

/* Leaves `references` short when an axis has no scale. */
static int refer_to_scales(model_object *dataset, json *references, error_report *error)
{
    for (unsigned axis = 0; axis < model_dataset_space(dataset)->rank; axis++) {
        model_object *scale = NULL;
        char *path = NULL;
        if (dimension_of_axis(dataset, axis, &scale, error) ||
            (scale && model_object_path(scale, &path, error)))
            return -1;
        int status = path ? json_append(references, json_new_text(path), error) : 0;
        free(path);
        if (status)
            return -1;
    }
    return 0;
}

/* NCZarr can read only an array whose axes are all dimensions. */
static int update_array(model_object *dataset, json *arrays, error_report *error)
{
    unsigned rank = model_dataset_metadata(dataset)->rank;
    if (!dimension_is_foreign(dataset)) {
        json *record = copy_record(dataset, "_nczarr_array");
        json *references = record ? json_new_array() : NULL;
        int status = record ? json_set(record, "dimension_references", references, error) ||
                                  refer_to_scales(dataset, references, error)
                            : error_no_memory(error);
        if (status || json_count(references) != rank || rank == 0) {
            json_free(record);
            return status ? -1 : 0;
        }
        if (store_record(dataset, "_nczarr_array", record, error))
            return -1;
    } else if (!nczarr_array_record(dataset)) {
        return 0;
    }
    return json_append(arrays, json_new_text(object_link_name(dataset)), error);
}

static int list_child(model_object *group, const model_link *link, json *record,
                      error_report *error)
{
    model_object *child = NULL;
    attribute_set *set = NULL;
    if (link->link_class != LINK_HARD)
        return 0;
    if (model_link_open(group, link->name, &child, error))
        return -1;
    model_object_release(child);
    if (object_parent(child) != group || strcmp(object_link_name(child), link->name) != 0)
        return 0;
    if (model_object_kind(child) == OBJECT_GROUP)
        return json_append(json_get(record, "groups"), json_new_text(link->name), error);
    if (model_object_kind(child) != OBJECT_DATASET || !model_dataset_metadata(child))
        return 0;
    if (attribute_set_load(child, &set, error) ||
        (dimension_is_scale(set) && model_dataset_space(child)->rank > 0 &&
         declare_scale(child, json_get(record, "dimensions"), error)))
        return -1;
    return dimension_is_placeholder(set) ? 0
                                         : update_array(child, json_get(record, "arrays"), error);
}

static int update_group(model_object *group, error_report *error)
{
    size_t count = 0;
    json *record = copy_record(group, "_nczarr_group");
    if (!record)
        return error_no_memory(error);
    int status = json_set(record, "dimensions", json_new_object(), error) ||
                 json_set(record, "arrays", json_new_array(), error) ||
                 json_set(record, "groups", json_new_array(), error) ||
                 model_link_count(group, &count, error);
    for (size_t i = 0; status == 0 && i < count; i++) {
        model_link link;
        status = model_link_at(group, INDEX_BY_CREATION, i, &link, error) ||
                 list_child(group, &link, record, error);
    }
    if (status == 0)
        return store_record(group, "_nczarr_group", record, error);
    json_free(record);
    return -1;
}

static int add_once(object_list *groups, model_object *group, error_report *error)
{
    for (size_t i = 0; i < groups->count; i++)
        if (groups->items[i] == group)
            return 0;
    return object_list_append(groups, group, error);
}

int nczarr_update_groups(model_object *const *changed, size_t count, error_report *error)
{
    const model_object *root = count ? model_file_root(model_object_file(changed[0])) : NULL;
    if (!root || !json_get(object_stored_json(root).attributes, "_nczarr_group"))
        return 0;
    object_list groups = {0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        model_object *object = changed[i];
        if (model_object_kind(object) != OBJECT_TYPE)
            status = update_types(object, error);
        /* A dimension that has grown may be declared in any group above. */
        for (; status == 0 && object; object = object_parent(object))
            if (model_object_kind(object) == OBJECT_GROUP)
                status = add_once(&groups, object, error);
    }
    for (size_t i = 0; status == 0 && i < groups.count; i++)
        status = update_group(groups.items[i], error);
    free(groups.items);
    return status;
}
