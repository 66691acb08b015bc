/* A type and a shape for JSON that has no hint. */
#include "storage/model/value/value.h"

enum {
    SEEN_SMALL = 1 << 0,    /* an integer that both int64 and uint64 hold */
    SEEN_NEGATIVE = 1 << 1, /* only int64 */
    SEEN_LARGE = 1 << 2,    /* only uint64 */
    SEEN_FLOAT = 1 << 3,
    SEEN_FLOAT_WORD = 1 << 4, /* "NaN" or an infinity, as a string */
    SEEN_STRING = 1 << 5,
    SEEN_BOOLEAN = 1 << 6,
    SEEN_OTHER = 1 << 7,
    SEEN_NUMBER = SEEN_SMALL | SEEN_NEGATIVE | SEEN_LARGE | SEEN_FLOAT
};

static unsigned number_seen(const json *value)
{
    int64_t number;
    uint64_t large;
    if (!json_is_integer(value))
        return SEEN_FLOAT;
    if (json_to_int64(value, &number))
        return number < 0 ? SEEN_NEGATIVE : SEEN_SMALL;
    return json_to_uint64(value, &large) ? SEEN_LARGE : SEEN_OTHER;
}

static unsigned leaves_seen(const json *value)
{
    unsigned seen = 0;
    switch (json_kind_of(value)) {
    case JSON_ARRAY:
        JSON_EACH (item, value)
            seen |= leaves_seen(item);
        return seen;
    case JSON_NUMBER:
        return number_seen(value);
    case JSON_BOOLEAN:
        return SEEN_BOOLEAN;
    case JSON_STRING:
        if (json_is_text(value, "NaN") || json_is_text(value, "Infinity") ||
            json_is_text(value, "-Infinity"))
            return SEEN_FLOAT_WORD;
        return json_text(value) ? SEEN_STRING : SEEN_OTHER;
    default:
        return SEEN_OTHER;
    }
}

static bool only(unsigned seen, unsigned allowed)
{
    return (seen & ~allowed) == 0;
}

/* A mix that no type holds gets the string type, fails to fit it, and so stays JSON text. */
static model_type *type_for(unsigned seen, error_report *error)
{
    if (seen == SEEN_BOOLEAN)
        return type_new_boolean(error);
    if (seen && only(seen, SEEN_SMALL | SEEN_NEGATIVE))
        return type_new_integer(8, true, ENDIAN_LITTLE, error);
    if (seen && only(seen, SEEN_SMALL | SEEN_LARGE))
        return type_new_integer(8, false, ENDIAN_LITTLE, error);
    if (seen != SEEN_FLOAT_WORD && only(seen, SEEN_NUMBER | SEEN_FLOAT_WORD))
        return type_new_float(8, ENDIAN_LITTLE, error);
    return type_new_string(0, STRING_NULL_TERMINATED, true, error);
}

/* The shape of the first items. Reading the value finds out whether the others have it. */
static void shape_of(const json *value, model_space *space)
{
    *space = (model_space){0};
    for (; json_kind_of(value) == JSON_ARRAY && space->rank < MAX_RANK; value = json_first(value)) {
        space->extent[space->rank] = space->maximum[space->rank] = json_count(value);
        space->rank++;
    }
}

static int infer_verbatim(const json *value, model_type **type, model_space *space,
                          value_list *list, error_report *error)
{
    *space = (model_space){0};
    if (json_print(value, &list->bytes, error) < 0 || value_list_end_element(list, error) < 0 ||
        !(*type = type_for(SEEN_STRING, error))) {
        value_list_free(list);
        return -1;
    }
    value_list_finish(list);
    return 0;
}

int value_infer(const json *value, model_type **type, model_space *space, value_list *list,
                bool *verbatim, error_report *error)
{
    unsigned seen = leaves_seen(value);
    *verbatim = false;
    *type = NULL;
    if (!(seen & SEEN_OTHER)) {
        shape_of(value, space);
        *type = type_for(seen, error);
        if (*type && value_from_json(*type, space, value, list, error) == 0)
            return 0;
        type_release(*type);
        *type = NULL;
        if (error->kind != ERROR_CORRUPT)
            return -1;
    }
    *verbatim = true;
    return infer_verbatim(value, type, space, list, error);
}
