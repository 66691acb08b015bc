/* Locations that are relative to a named virtual chunk container. Only the container's name and
 * URL are read from the configuration, and never its endpoint. */
#include "storage/kv/reference/icechunk/internal.h"

enum {
    FLEX_STRING = 5,
    FLEX_MAP = 9,
    MOST_SETTINGS = 256, /* in one map */
};

/* Where a flexbuffer's map or string starts, and the size of its numbers. Any other has type 0. */
typedef struct flex_value {
    unsigned type;
    size_t start;
    size_t width;
} flex_value;

/* An offset that leads before the start wraps around, and so is out of bounds too. */
static size_t follow_back(flat_reader *flat, size_t position, size_t width)
{
    return position - flat_read(flat, position, width);
}

static flex_value value_at(flat_reader *flat, size_t position, size_t width, size_t type_at)
{
    unsigned packed = (unsigned)flat_read(flat, type_at, 1), type = packed >> 2;
    if (type != FLEX_STRING && type != FLEX_MAP)
        return (flex_value){0};
    return (flex_value){type, follow_back(flat, position, width), (size_t)1 << (packed & 3)};
}

static size_t length_of(flat_reader *flat, flex_value value, unsigned type)
{
    size_t length =
        value.type == type ? flat_read(flat, value.start - value.width, value.width) : 0;
    return flat_require(flat, length <= flat->bytes.size - value.start) && !flat->is_damaged
               ? length
               : 0;
}

static flex_value member_at(flat_reader *flat, flex_value map, size_t count, size_t index)
{
    return value_at(flat, map.start + index * map.width, map.width,
                    map.start + count * map.width + index);
}

static flex_value member_named(flat_reader *flat, flex_value map, const char *name)
{
    size_t count = length_of(flat, map, FLEX_MAP), size = strlen(name) + 1;
    if (!flat_require(flat, count <= MOST_SETTINGS))
        return (flex_value){0};
    for (size_t i = 0; i < count; i++) {
        size_t keys = follow_back(flat, map.start - 3 * map.width, map.width);
        size_t width = flat_read(flat, map.start - 2 * map.width, map.width);
        size_t key =
            flat_require(flat, width <= 8) ? follow_back(flat, keys + i * width, width) : 0;
        if (key <= flat->bytes.size && size <= flat->bytes.size - key &&
            memcmp(flat->bytes.data + key, name, size) == 0)
            return member_at(flat, map, count, i);
    }
    return (flex_value){0};
}

static byte_view text_named(flat_reader *flat, flex_value map, const char *name)
{
    flex_value string = member_named(flat, map, name);
    size_t length = length_of(flat, string, FLEX_STRING);
    return length ? (byte_view){flat->bytes.data + string.start, length} : (byte_view){0};
}

static byte_view find_prefix(byte_view configuration, byte_view name)
{
    flat_reader flat = {.bytes = configuration};
    size_t end = configuration.size, width = flat_read(&flat, end - 1, 1);
    flex_value root =
        width <= 8 ? value_at(&flat, end - 2 - width, width, end - 2) : (flex_value){0};
    flex_value containers = member_named(&flat, root, "virtual_chunk_containers");
    size_t count = length_of(&flat, containers, FLEX_MAP);
    for (size_t i = 0; i < count && !flat.is_damaged; i++) {
        flex_value container = member_at(&flat, containers, count, i);
        if (views_equal(text_named(&flat, container, "name"), name))
            return text_named(&flat, container, "url_prefix");
    }
    return (byte_view){0};
}

int container_expand(byte_view configuration, byte_view location, byte_buffer *url,
                     error_report *error)
{
    const uint8_t *start = location.data + strlen(CONTAINER_SCHEME);
    const uint8_t *end = location.data + location.size;
    const uint8_t *slash = memchr(start, '/', (size_t)(end - start));
    byte_view name = {start, (size_t)((slash ? slash : end) - start)};
    byte_view prefix = slash && name.size > 0 ? find_prefix(configuration, name) : (byte_view){0};
    if (!prefix.data)
        return error_set(error, ERROR_CORRUPT,
                         "its reference names the virtual chunk container \"%.*s\", which the "
                         "repository's file \"repo\" does not define",
                         (int)name.size, (const char *)name.data);
    return buffer_append(url, prefix.data, prefix.size, error) < 0
               ? -1
               : buffer_append(url, slash + 1, (size_t)(end - slash - 1), error);
}
