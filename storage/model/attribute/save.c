/* Attributes into JSON. A flush encodes what changed, then applies only that to the node's current
 * document, so that other writers' attributes survive. */
#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/nczarr.h"
#include "storage/model/netcdf/netcdf.h"
#include "storage/model/object/hints.h"

#include <string.h>

int attribute_to_json(const model_attribute *attribute, json **value, bool *exact,
                      error_report *error)
{
    if (!attribute->space.is_null)
        return value_to_json(attribute->type, &attribute->space,
                             value_list_elements(&attribute->values), value, exact, error);
    /* This is how netCDF stores an empty text or list. */
    *value = attribute->type->kind == TYPE_FIXED_STRING ? json_new_text("") : json_new_array();
    if (exact)
        *exact = true;
    return *value ? 0 : error_no_memory(error);
}

static int describe_space(const model_space *space, json *hint, error_report *error)
{
    if (space->is_null)
        return json_set(hint, "shape", json_new_null(), error);
    if (space->rank == 0)
        return 0;
    if (json_set(hint, "shape", json_new_uint64_array(space->extent, space->rank), error))
        return -1;
    if (memcmp(space->extent, space->maximum, space->rank * sizeof(uint64_t)) == 0)
        return 0;
    return json_set(hint, "maximum", hints_new_lengths(space->maximum, space->rank), error);
}

static int describe_type(const model_attribute *attribute, json *hint, error_report *error)
{
    json *type = NULL;
    json *committed = NULL;
    if (type_to_json(attribute->type, &type, error) || json_set(hint, "type", type, error))
        return -1;
    if (attribute->committed.size == 0)
        return 0;
    if (json_parse(buffer_view(&attribute->committed), &committed, error))
        return -1;
    return json_set(hint, "committed", committed, error);
}

/* For what JSON cannot say, such as a NaN's payload. */
static int describe_bytes(const model_attribute *attribute, json *hint, error_report *error)
{
    json *list = json_new_array();
    if (json_set(hint, "bytes", list, error))
        return -1;
    if (!type_is_variable(attribute->type))
        return json_append(list, value_bytes_to_json(buffer_view(&attribute->values.bytes)), error);
    const byte_view *elements = value_list_elements(&attribute->values);
    for (size_t i = 0; i < attribute_element_count(attribute); i++)
        if (json_append(list, value_bytes_to_json(elements[i]), error))
            return -1;
    return 0;
}

static int encode_value(attribute_set *set, const model_attribute *attribute, json *hint,
                        error_report *error)
{
    json *value = NULL;
    bool exact = true;
    bool hidden = false;
    if (attribute->inferred)
        return json_set(set->waiting_values, attribute->key, json_copy(attribute->spelling), error);
    if (describe_type(attribute, hint, error) || describe_space(&attribute->space, hint, error) ||
        attribute_to_json(attribute, &value, &exact, error))
        return -1;
    if ((!exact && describe_bytes(attribute, hint, error)) ||
        netcdf_spell_value(attribute, &value, &hidden, error)) {
        json_free(value);
        return -1;
    }
    if (hidden)
        return json_set(hint, "value", value, error);
    return json_set(set->waiting_values, attribute->key, value, error);
}

static int encode_attribute(attribute_set *set, const model_attribute *attribute,
                            error_report *error)
{
    json *hint = json_new_object();
    if (!hint)
        return error_no_memory(error);
    if (attribute_set_forget_key(set, attribute->key, error) ||
        json_set(hint, "name", json_new_text(attribute->key), error) ||
        json_set(hint, "order", json_new_int64(attribute->order), error) ||
        (attribute->utf8 && json_set(hint, "utf8", json_new_boolean(true), error)) ||
        encode_value(set, attribute, hint, error)) {
        json_free(hint);
        return error_wrap(error, "cannot store attribute '%s'", attribute->name);
    }
    return json_set(set->waiting_hints, attribute->key, hint, error);
}

int attribute_set_encode(attribute_set *set, error_report *error)
{
    if (attribute_develop(attribute_set_get(set, SCALE_USERS), error))
        return -1;
    for (size_t i = 0; i < set->in_order.count; i++) {
        model_attribute *attribute = set->in_order.items[i];
        if (attribute->changed && !dimensions_derive(attribute) &&
            encode_attribute(set, attribute, error))
            return -1;
        attribute->changed = false;
    }
    return 0;
}

int attribute_set_forget_key(attribute_set *set, const char *key, error_report *error)
{
    if (!set->waiting_hints)
        set->waiting_hints = json_new_object();
    if (!set->waiting_values)
        set->waiting_values = json_new_object();
    if (!set->waiting_hints || !set->waiting_values)
        return error_no_memory(error);
    json_free(json_detach(set->waiting_values, key));
    return json_set(set->waiting_hints, key, json_new_null(), error);
}

static int apply_values(const attribute_set *set, json *attributes, error_report *error)
{
    JSON_EACH(hint, set->waiting_hints)
    {
        if (!json_get(set->waiting_values, json_key(hint)))
            json_free(json_detach(attributes, json_key(hint)));
    }
    JSON_EACH(value, set->waiting_values)
    {
        if (json_set(attributes, json_key(value), json_copy(value), error))
            return -1;
    }
    return 0;
}

static int merge_hints(const attribute_set *set, const json *stored, const json *attributes,
                       json *merged, error_report *error)
{
    JSON_EACH(hint, stored)
    {
        const char *key = json_text(json_get(hint, "name"));
        bool stays = key && !json_get(set->waiting_hints, key) &&
                     (json_get(attributes, key) || json_get(hint, "value"));
        if (stays && json_append(merged, json_copy(hint), error))
            return -1;
    }
    JSON_EACH(hint, set->waiting_hints)
    {
        if (json_kind_of(hint) == JSON_OBJECT && json_append(merged, json_copy(hint), error))
            return -1;
    }
    return 0;
}

static int apply_hints(const attribute_set *set, const json *attributes, json *hints,
                       error_report *error)
{
    json *merged = json_new_array();
    if (!merged)
        return error_no_memory(error);
    int status = merge_hints(set, json_get(hints, "attributes"), attributes, merged, error);
    if (status == 0 && json_count(merged) > 0)
        return json_set(hints, "attributes", merged, error);
    json_free(merged);
    json_free(json_detach(hints, "attributes"));
    return status;
}

static int apply_dimensions(const json *dimensions, json *array, json *attributes, json *hints,
                            error_report *error)
{
    json *names = json_copy(json_get(dimensions, "names"));
    if (array ? json_set(array, "dimension_names", names, error)
              : json_set(attributes, "_ARRAY_DIMENSIONS", names, error))
        return -1;
    return json_set(hints, "dimensions", json_copy(dimensions), error);
}

int attributes_apply(const attribute_set *set, json *array, json *attributes, json *hints,
                     error_report *error)
{
    if (!set)
        return 0;
    if (set->waiting_hints &&
        (apply_values(set, attributes, error) || apply_hints(set, attributes, hints, error)))
        return -1;
    const json *dimensions = set->dimensions.waiting;
    return dimensions ? apply_dimensions(dimensions, array, attributes, hints, error) : 0;
}

bool attributes_concern_dimensions(const attribute_set *set)
{
    for (size_t i = 0; set && i < set->in_order.count; i++)
        if (netcdf_is_bookkeeping(set->in_order.items[i]->name))
            return true;
    return false;
}

int attributes_prepare(model_object *const *changed, size_t count, error_report *error)
{
    if (dimensions_settle(changed, count, error))
        return -1;
    for (size_t i = 0; i < count; i++) {
        attribute_set *set = *object_attribute_slot(changed[i]);
        if (set && attribute_set_encode(set, error))
            return -1;
    }
    return nczarr_update_groups(changed, count, error);
}
