#include "storage/model/format/outline.h"

#include "storage/model/format/hints.h"

#include <string.h>

#define ARRAY_START "{\"zarr_format\":3,\"node_type\":\"array\","
#define HINTS_START "{\"name\":\"" HINTS_FIELD "\",\"must_understand\":false,\"configuration\":"
#define KEY(name)                                                                                  \
    {                                                                                              \
        (const uint8_t *)"\"" name "\"", sizeof(name) + 1                                          \
    }

/* What lies between `start` and the last byte, or none. */
static byte_view inside(byte_view text, const char *start)
{
    size_t size = strlen(start);
    if (text.size <= size || memcmp(text.data, start, size) != 0)
        return (byte_view){0};
    return (byte_view){text.data + size, text.size - size - 1};
}

static bool is_text(byte_view view, const char *text)
{
    return views_equal(view, view_of_text(text));
}

/* `keys` end with an empty one. False if the object is cut short. */
static bool find_members(byte_view object, const byte_view *keys, byte_view *values)
{
    for (json_member member = {0}; json_next_member(&object, &member);)
        for (size_t i = 0; keys[i].size > 0; i++)
            if (views_equal(member.key, keys[i]))
                values[i] = member.value;
    return is_text(object, "}");
}

bool outline_read(byte_view text, array_outline *outline)
{
    enum {
        SHAPE,
        NAMES,
        HINTS
    };
    enum {
        VERSION,
        ID,
        LINK,
        LINK_COUNT,
        DIMENSIONS
    };
    static const byte_view FIELD_KEYS[] = {
        KEY("shape"), KEY("dimension_names"), KEY(HINTS_FIELD), {0}};
    static const byte_view HINT_KEYS[] = {KEY("version"),    KEY("id"),         KEY("link"),
                                          KEY("link_count"), KEY("dimensions"), {0}};
    byte_view fields[COUNT_OF(FIELD_KEYS)] = {0}, hints[COUNT_OF(HINT_KEYS)] = {0};
    if (inside(text, ARRAY_START).size == 0 || !find_members(text, FIELD_KEYS, fields))
        return false;
    byte_view configuration = inside(fields[HINTS], HINTS_START);
    if (configuration.size == 0 || !find_members(configuration, HINT_KEYS, hints))
        return false;
    *outline = (array_outline){hints_parse_token(inside(hints[ID], "\"")), hints[LINK]};
    /* Names that we chose for Zarr's readers stand for no dimension. */
    bool has_no_dimension =
        fields[NAMES].size > 0
            ? views_equal(fields[NAMES], inside(hints[DIMENSIONS], "{\"names\":"))
            : is_text(fields[SHAPE], "[]");
    return outline->token != 0 && has_no_dimension && hints[LINK_COUNT].size == 0 &&
           hints[VERSION].size == 1 && *hints[VERSION].data == '0' + HINTS_VERSION;
}
