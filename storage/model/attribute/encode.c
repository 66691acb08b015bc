/* Attributes into JSON. A flush encodes what changed, then applies only that to the node's current
 * document, so that other writers' attributes survive (invariant 6). */
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/format/hints.h"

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

int attribute_nest_single(const model_attribute *attribute, json **value, error_report *error)
{
    /* A reader could not tell these lists from those of an element that is a list itself. */
    if (attribute_element_count(attribute) != 1 || json_kind_of(*value) == JSON_ARRAY)
        return 0;
    for (unsigned axis = 0; axis < attribute->space.rank; axis++)
        *value = json_with_item(json_new_array(), *value);
    return *value ? 0 : error_no_memory(error);
}

static int describe_space(const model_space *space, json *hint, error_report *error)
{
    if (space->is_null)
        return json_set(hint, "shape", json_new_null(), error);
    if (space->rank == 0)
        return 0;
    if (json_set(hint, "shape", json_new_uint64_array(space->extent, space->rank), error) < 0)
        return -1;
    if (memcmp(space->extent, space->maximum, space->rank * sizeof(uint64_t)) == 0)
        return 0;
    return json_set(hint, "maximum", hints_new_lengths(space->maximum, space->rank), error);
}

static int describe_type(const model_attribute *attribute, json *hint, error_report *error)
{
    json *type = NULL;
    json *committed = NULL;
    if (type_to_json(attribute->type, &type, error) < 0 || json_set(hint, "type", type, error) < 0)
        return -1;
    if (attribute->committed_type.size == 0)
        return 0;
    if (json_parse(buffer_view(&attribute->committed_type), &committed, error) < 0)
        return -1;
    return json_set(hint, "committed", committed, error);
}

/* For what JSON cannot say, such as a NaN's payload. */
static int describe_bytes(const model_attribute *attribute, json *hint, error_report *error)
{
    json *list = json_new_array();
    if (json_set(hint, "bytes", list, error) < 0)
        return -1;
    if (!type_is_variable(attribute->type))
        return json_append(list, json_new_base64(buffer_view(&attribute->values.bytes)), error);
    const byte_view *elements = value_list_elements(&attribute->values);
    for (size_t i = 0; i < attribute_element_count(attribute); i++)
        if (json_append(list, json_new_base64(elements[i]), error) < 0)
            return -1;
    return 0;
}

static int keep_list_of_one(const model_attribute *attribute, json **value, error_report *error)
{
    if (attribute->space.rank == 0 || attribute_element_count(attribute) != 1)
        return 0;
    if (attributes_load(attribute->owner->file->root, error) < 0)
        return -1;
    return convention_wants_scalar(attribute) ? 0 : attribute_nest_single(attribute, value, error);
}

static int encode_value(attribute_changes *changes, const model_attribute *attribute, json *hint,
                        error_report *error)
{
    json *value = NULL;
    bool exact = true;
    bool hidden = false;
    if (attribute->is_inferred)
        return json_set(changes->values, attribute->key, json_copy(attribute->original_json),
                        error);
    if (describe_type(attribute, hint, error) < 0 ||
        describe_space(&attribute->space, hint, error) < 0 ||
        attribute_to_json(attribute, &value, &exact, error) < 0)
        return -1;
    if ((!exact && describe_bytes(attribute, hint, error) < 0) ||
        convention_encode(attribute, &value, &hidden, error) < 0 ||
        (!hidden && keep_list_of_one(attribute, &value, error) < 0)) {
        json_free(value);
        return -1;
    }
    if (hidden)
        return json_set(hint, "value", value, error);
    return json_set(changes->values, attribute->key, value, error);
}

static int attribute_encode(const model_attribute *attribute, attribute_changes *changes,
                            error_report *error)
{
    json *hint = json_new_object();
    if (!hint)
        return error_no_memory(error);
    if (attribute_changes_remove(changes, attribute->key, error) < 0 ||
        json_set(hint, "name", json_new_text(attribute->key), error) < 0 ||
        json_set(hint, "order", json_new_int64(attribute->order), error) < 0 ||
        (attribute->utf8 && json_set(hint, "utf8", json_new_boolean(true), error) < 0) ||
        encode_value(changes, attribute, hint, error) < 0) {
        json_free(hint);
        return error_wrap(error, "cannot encode attribute '%s'", attribute->name);
    }
    return json_set(changes->hints, attribute->key, hint, error);
}

int attributes_encode(attribute_set *set, error_report *error)
{
    for (size_t i = 0; i < set->in_order.count; i++) {
        model_attribute *attribute = set->in_order.items[i];
        if (attribute->is_changed && attribute_encode(attribute, &set->changes, error) < 0)
            return -1;
        attribute->is_changed = false;
    }
    return 0;
}

int attribute_changes_remove(attribute_changes *changes, const char *key, error_report *error)
{
    if (!changes->hints)
        changes->hints = json_new_object();
    if (!changes->values)
        changes->values = json_new_object();
    if (!changes->hints || !changes->values)
        return error_no_memory(error);
    json_free(json_detach(changes->values, key));
    return json_set(changes->hints, key, json_new_null(), error);
}

static int apply_values(const attribute_changes *changes, json *attributes, error_report *error)
{
    JSON_EACH (hint, changes->hints) {
        if (!json_get(changes->values, json_key(hint)))
            json_free(json_detach(attributes, json_key(hint)));
    }
    JSON_EACH (value, changes->values) {
        if (json_set(attributes, json_key(value), json_copy(value), error) < 0)
            return -1;
    }
    return 0;
}

static bool hint_stays(const json *hint, const attribute_changes *changes, const json *attributes)
{
    const char *key = json_text(json_get(hint, "name"));
    return key && !json_get(changes->hints, key) &&
           (json_get(attributes, key) || json_get(hint, "value"));
}

static int apply_hints(const attribute_changes *changes, const json *attributes, json *hints,
                       error_report *error)
{
    json *list = json_get(hints, "attributes");
    bool keeps_any = false;
    JSON_EACH (hint, json_kind_of(list) == JSON_ARRAY ? list : NULL)
        if ((keeps_any = hint_stays(hint, changes, attributes)))
            break;
    if (!keeps_any && json_set(hints, "attributes", list = json_new_array(), error) < 0)
        return -1;
    for (json *hint = json_first(list), *next; hint; hint = next) {
        next = json_next(hint);
        if (!hint_stays(hint, changes, attributes))
            json_free(json_detach_item(list, hint));
    }
    JSON_EACH (hint, changes->hints) {
        if (json_kind_of(hint) == JSON_OBJECT && json_append(list, json_copy(hint), error) < 0)
            return -1;
    }
    if (json_count(list) == 0)
        hints_remove(hints, "attributes");
    return 0;
}

static int apply_dimensions(const json *dimensions, json *array, json *attributes, json *hints,
                            error_report *error)
{
    json *names = json_copy(json_get(dimensions, "names"));
    if (json_set(array ? array : attributes, array ? "dimension_names" : "_ARRAY_DIMENSIONS", names,
                 error) < 0)
        return -1;
    return json_set(hints, "dimensions", json_copy(dimensions), error);
}

int attribute_changes_apply(const attribute_changes *changes, json *array, json *attributes,
                            json *hints, error_report *error)
{
    if (changes->hints && (apply_values(changes, attributes, error) < 0 ||
                           apply_hints(changes, attributes, hints, error) < 0))
        return -1;
    return changes->dimensions
               ? apply_dimensions(changes->dimensions, array, attributes, hints, error)
               : 0;
}
