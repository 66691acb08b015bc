/* Attributes out of JSON. The node's attributes are the truth: a hint that does not fit them is
 * passed over, and the type is then inferred. */
#include "common/encoding.h"
#include "storage/model/netcdf/netcdf.h"

#include <stdlib.h>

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
    JSON_EACH(length, shape)
    {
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
    JSON_EACH(text, list)
    {
        if (!json_text(text))
            return misfit(error);
        if (base64_decode(json_text(text), &values->bytes, error) ||
            (variable && value_list_end_element(values, error)))
            return -1;
    }
    if (variable)
        value_list_finish(values);
    else if (values->bytes.size != count * type_stored_size(attribute->type))
        return misfit(error);
    return 0;
}

/* The attribute's values stand only while they are still what the node shows. */
static int check_shown(const model_attribute *attribute, const json *value, error_report *error)
{
    json *shown = NULL;
    if (attribute_to_json(attribute, &shown, NULL, error))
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
    if (type_from_json(json_get(hint, "type"), &attribute->type, error) ||
        read_space(hint, &attribute->space, error) || read_values(attribute, hint, value, error))
        return -1;
    return committed ? json_print(committed, &attribute->committed, error) : 0;
}

static void clear_value(model_attribute *attribute)
{
    type_release(attribute->type);
    attribute->type = NULL;
    attribute->space = (model_space){0};
    value_list_free(&attribute->values);
}

/* Gives 1, with the attribute left blank, when the hint does not fit. */
static int try_hint(model_attribute *attribute, const json *hint, const json *value,
                    error_report *error)
{
    if (!json_get(hint, "type"))
        return 1;
    if (read_hinted(attribute, hint, value, error) == 0)
        return 0;
    clear_value(attribute);
    return error->kind == ERROR_NO_MEMORY ? -1 : 1;
}

static int infer(model_attribute *attribute, const json *value, error_report *error)
{
    bool for_netcdf = false;
    bool is_text = false;
    attribute->inferred = true;
    if (value_infer(value, &attribute->type, &attribute->space, &attribute->values, &is_text,
                    error) ||
        (attribute->space.rank > 1 &&
         netcdf_is_likely_reader(attribute->owner, &for_netcdf, error)))
        return -1;
    if (!for_netcdf)
        return 0;
    /* One attribute of several axes makes netCDF refuse them all, so it shows as JSON text. */
    clear_value(attribute);
    attribute->type = type_new_string(0, STRING_NULL_TERMINATED, true, error);
    if (!attribute->type || json_print(value, &attribute->values.bytes, error) ||
        value_list_end_element(&attribute->values, error))
        return -1;
    value_list_finish(&attribute->values);
    return 0;
}

static int read_visible(model_attribute *attribute, const json *hint, const json *stored,
                        error_report *error)
{
    json *respelt = NULL;
    json *implied = NULL;
    if (netcdf_unspell_value(attribute, stored, &respelt, error))
        return -1;
    const json *value = respelt ? respelt : stored;
    int status = json_get(hint, "value") ? 1 : try_hint(attribute, hint, value, error);
    if (status > 0)
        status = netcdf_implied_hint(attribute, value, &implied, error)
                     ? -1
                     : try_hint(attribute, implied, value, error);
    if (status > 0)
        status = infer(attribute, value, error);
    json_free(respelt);
    json_free(implied);
    return status;
}

/* `value` is NULL for an attribute that lives in its hint, and `hint` for another program's. */
static int parse_attribute(model_object *object, attribute_set *set, const char *key,
                           const json *hint, const json *value, error_report *error)
{
    if (!*key || attribute_key_is_reserved(key) || (!value && !json_get(hint, "value")))
        return 0;
    model_attribute *attribute = attribute_new_for_key(object, key, error);
    if (!attribute)
        return -1;
    attribute->utf8 = json_is_true(json_get(hint, "utf8"));
    int status = 1;
    if (!attribute_set_get(set, attribute->name))
        status = value ? read_visible(attribute, hint, value, error)
                       : try_hint(attribute, hint, json_get(hint, "value"), error);
    if (status == 0)
        return attribute_set_add(set, attribute, error);
    model_attribute_release(attribute);
    return status > 0 ? 0 : error_wrap(error, "cannot read attribute '%s'", key);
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
    JSON_EACH(hint, hints)
    {
        const char *key = json_text(json_get(hint, "name"));
        hinted_entry entry = {.hint = hint, .position = parser->count};
        if (!key || !json_to_int64(json_get(hint, "order"), &entry.order) ||
            entry.order > INT32_MAX)
            continue;
        if (json_set(parser->hinted_keys, key, json_new_null(), error))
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
            parse_attribute(parser->object, parser->set, json_key(value), NULL, value, error))
            return -1;
    }
    return 0;
}

static int parse_in_order(attribute_parser *parser, error_report *error)
{
    for (size_t i = 0; i < parser->count; i++) {
        const hinted_entry *entry = &parser->entries[i];
        const char *key = json_text(json_get(entry->hint, "name"));
        if (parse_unhinted_before(parser, entry->order, error))
            return -1;
        if (parser->set->next_order < entry->order)
            parser->set->next_order = entry->order;
        if (parse_attribute(parser->object, parser->set, key, entry->hint,
                            json_get(parser->values, key), error))
            return -1;
    }
    return parse_unhinted_before(parser, INT64_MAX, error);
}

int attribute_set_parse(model_object *object, attribute_set *set, error_report *error)
{
    object_json stored = object_stored_json(object);
    attribute_parser parser = {.object = object, .set = set};
    if (json_kind_of(stored.attributes) == JSON_OBJECT) {
        parser.values = stored.attributes;
        parser.next_value = json_first(stored.attributes);
    }
    int status = sort_hints(&parser, json_get(stored.hints, "attributes"), error) ||
                 parse_in_order(&parser, error) || netcdf_make_up_attributes(object, set, error);
    json_free(parser.hinted_keys);
    free(parser.entries);
    return status ? -1 : 0;
}
