/* Attributes out of JSON. The node's attributes come first: a hint that does not fit them is
 * passed over, and the type is then inferred. */
#include "common/encoding.h"
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/format/attribute_key.h"

#include <stdlib.h>
#include <string.h>

typedef struct hinted_entry {
    const json *hint;
    int64_t order;
    size_t position;
} hinted_entry;

static int misfit(error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "an attribute's hint does not fit its value");
}

static int read_space(const json *hint, model_space *space, error_report *error)
{
    const json *shape = json_get(hint, "shape");
    const json *maximum = json_first(json_get(hint, "maximum"));
    uint64_t count = 1;
    space->is_null = json_kind_of(shape) == JSON_NULL;
    JSON_EACH (length, shape) {
        unsigned axis = space->rank++;
        if (axis == MAX_RANK || !json_to_uint64(length, &space->extent[axis]) ||
            __builtin_mul_overflow(count, space->extent[axis], &count) || count > MAX_DOCUMENT_SIZE)
            return misfit(error);
        if (!json_to_uint64(maximum, &space->maximum[axis]))
            space->maximum[axis] = maximum ? MODEL_UNLIMITED : space->extent[axis];
        if (space->maximum[axis] < space->extent[axis])
            return misfit(error);
        maximum = json_next(maximum);
    }
    return 0;
}

static int read_bytes(model_attribute *attribute, const json *list, error_report *error)
{
    bool variable = type_is_variable(attribute->type);
    size_t count = attribute_element_count(attribute);
    value_list *values = &attribute->values;
    if (json_count(list) != (variable ? count : 1))
        return misfit(error);
    JSON_EACH (text, list) {
        if (!json_text(text))
            return misfit(error);
        if (base64_decode(json_text(text), &values->bytes, error) < 0 ||
            (variable && value_list_end_element(values, error) < 0))
            return -1;
    }
    if (variable)
        value_list_finish(values);
    else if (values->bytes.size != count * type_stored_size(attribute->type))
        return misfit(error);
    return 0;
}

/* Values from a hint hold only while the node's attribute still spells them. */
static int check_shown(const model_attribute *attribute, const json *value, error_report *error)
{
    json *shown = NULL;
    if (attribute_to_json(attribute, &shown, NULL, error) < 0 ||
        (json_kind_of(value) == JSON_ARRAY && attribute_nest_single(attribute, &shown, error) < 0))
        return -1;
    bool same = json_equal(shown, value);
    json_free(shown);
    return same ? 0 : misfit(error);
}

static int read_values(model_attribute *attribute, const json *hint, const json *value,
                       error_report *error)
{
    if (attribute->space.is_null)
        return check_shown(attribute, value, error);
    const json *bytes = json_get(hint, "bytes");
    if (bytes) {
        if (read_bytes(attribute, bytes, error) == 0 && check_shown(attribute, value, error) == 0)
            return 0;
        if (error->kind == ERROR_NO_MEMORY)
            return -1;
        value_list_free(&attribute->values);
    }
    return value_from_json(attribute->type, &attribute->space, value, &attribute->values, error);
}

static int read_hinted(model_attribute *attribute, const json *hint, const json *value,
                       error_report *error)
{
    const json *committed = json_get(hint, "committed");
    if (type_from_json(json_get(hint, "type"), &attribute->type, error) < 0 ||
        read_space(hint, &attribute->space, error) < 0 ||
        read_values(attribute, hint, value, error) < 0)
        return -1;
    return committed ? json_print(committed, &attribute->committed_type, error) : 0;
}

/* Leaves the attribute with no type when the hint does not fit. */
static int try_hint(model_attribute *attribute, const json *hint, const json *value,
                    error_report *error)
{
    if (!json_get(hint, "type") || read_hinted(attribute, hint, value, error) == 0)
        return 0;
    attribute_clear_value(attribute);
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

/* For an attribute that Zarr readers see. */
static int read_visible(model_attribute *attribute, const json *hint, const json *stored,
                        error_report *error)
{
    json *decoded = NULL;
    if (convention_decode(attribute, stored, &decoded, error) < 0)
        return -1;
    const json *value = decoded ? decoded : stored;
    int status = json_get(hint, "value") ? 0 : try_hint(attribute, hint, value, error);
    if (status == 0 && !attribute->type)
        status = attribute_read_unhinted(attribute, value, error);
    json_free(decoded);
    return status;
}

/* `value` is NULL for an attribute that lives in its hint, and `hint` for another program's. */
static int parse_attribute(model_object *object, const char *key, const json *hint,
                           const json *value, error_report *error)
{
    if (!*key || attribute_key_is_reserved(key) || (!value && !json_get(hint, "value")))
        return 0;
    model_attribute *attribute =
        attribute_new(object, attribute_name_for_key(key, error), strdup(key), error);
    if (!attribute)
        return -1;
    attribute->utf8 = json_is_true(json_get(hint, "utf8"));
    if (!attribute_set_get(&object->attributes, attribute->name) &&
        (value ? read_visible(attribute, hint, value, error)
               : try_hint(attribute, hint, json_get(hint, "value"), error)) < 0) {
        attribute_release(attribute);
        return error_wrap(error, "cannot read attribute '%s'", key);
    }
    if (attribute->type)
        return attribute_set_add(&object->attributes, attribute, error);
    attribute_release(attribute);
    return 0;
}

static int compare_entries(const void *a, const void *b)
{
    const hinted_entry *first = a;
    const hinted_entry *second = b;
    if (first->order != second->order)
        return first->order < second->order ? -1 : 1;
    return (first->position > second->position) - (first->position < second->position);
}

typedef struct attribute_parser {
    model_object *object;
    attribute_set *set;
    const json *values;
    const json *next_value;
    json *hinted_keys;
    hinted_entry *entries;
    size_t count;
} attribute_parser;

static int sort_hints(attribute_parser *parser, const json *hints, error_report *error)
{
    if (json_count(hints) == 0)
        return 0;
    parser->entries = calloc(json_count(hints), sizeof *parser->entries);
    parser->hinted_keys = json_new_object();
    if (!parser->entries || !parser->hinted_keys)
        return error_no_memory(error);
    JSON_EACH (hint, hints) {
        const char *key = json_text(json_get(hint, "name"));
        hinted_entry entry = {.hint = hint, .position = parser->count};
        if (!key || !json_to_int64(json_get(hint, "order"), &entry.order) ||
            entry.order > INT32_MAX)
            continue;
        if (json_set(parser->hinted_keys, key, json_new_null(), error) < 0)
            return -1;
        parser->entries[parser->count++] = entry;
    }
    qsort(parser->entries, parser->count, sizeof *parser->entries, compare_entries);
    return 0;
}

/* Other programs' attributes take the places in the order that no hint claims. */
static int parse_unhinted_before(attribute_parser *parser, int64_t order, error_report *error)
{
    while (parser->next_value && parser->set->next_order < order) {
        const json *value = parser->next_value;
        parser->next_value = json_next(value);
        if (!json_get(parser->hinted_keys, json_key(value)) &&
            parse_attribute(parser->object, json_key(value), NULL, value, error) < 0)
            return -1;
    }
    return 0;
}

static int parse_in_order(attribute_parser *parser, error_report *error)
{
    for (size_t i = 0; i < parser->count; i++) {
        const hinted_entry *entry = &parser->entries[i];
        const char *key = json_text(json_get(entry->hint, "name"));
        if (parse_unhinted_before(parser, entry->order, error) < 0)
            return -1;
        if (parser->set->next_order < entry->order)
            parser->set->next_order = entry->order;
        if (parse_attribute(parser->object, key, entry->hint, json_get(parser->values, key),
                            error) < 0)
            return -1;
    }
    return parse_unhinted_before(parser, INT64_MAX, error);
}

int attributes_load(model_object *object, error_report *error)
{
    attribute_set *set = &object->attributes;
    if (set->is_loaded)
        return 0;
    int status = -1;
    object_json stored = object_stored_json(object);
    attribute_parser parser = {.object = object,
                               .set = set,
                               .values = stored.attributes,
                               .next_value = json_first(stored.attributes)};
    if (sort_hints(&parser, json_get(stored.hints, "attributes"), error) < 0 ||
        parse_in_order(&parser, error) < 0 || attribute_set_restore(set, error) < 0) {
        attribute_set_empty(set);
        goto done;
    }
    set->is_loaded = set->is_as_loaded = true;
    status = 0;
done:
    json_free(parser.hinted_keys);
    free(parser.entries);
    return status;
}
