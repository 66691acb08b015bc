#include "storage/model/format/name.h"

#include "common/encoding.h"
#include "storage/zarr/node.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char ESCAPE_PREFIX[] = "_hdf5.name.";

enum {
    LONGEST_NAME = 255,
    LONGEST_STEM = 128
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool name_is_metadata(const char *name)
{
    for (const char *const *known = zarr_metadata_names; *known; known++)
        if (strcmp(name, *known) == 0)
            return true;
    return false;
}

bool name_is_stray(const char *name)
{
    return strcmp(name, ".DS_Store") == 0 || strcmp(name, "Thumbs.db") == 0 ||
           strcmp(name, "desktop.ini") == 0 || starts_with(name, "._");
}

bool name_is_usable(const char *stored)
{
    return stored[0] && strcmp(stored, ".") != 0 && strcmp(stored, "..") != 0 &&
           !strchr(stored, '/') && strlen(stored) <= LONGEST_NAME && !name_is_metadata(stored) &&
           strcmp(stored, LINK_TABLE_NAME) != 0 && !starts_with(stored, ORPHAN_PREFIX);
}

/* zarr-python turns a backslash into a slash, and S3's XML cannot carry control characters. */
static bool is_awkward(unsigned char byte)
{
    return byte < ' ' || byte == 0x7f || byte == '\\';
}

static bool needs_escape(const char *name)
{
    for (const char *at = name; *at; at++)
        if (is_awkward((unsigned char)*at))
            return true;
    return !name_is_usable(name) || name[strspn(name, ".")] == '\0' || starts_with(name, "__") ||
           starts_with(name, LINK_TABLE_NAME ".") || !utf8_is_plain(view_of_text(name));
}

static int append_escaped(const char *name, byte_buffer *stored, error_report *error)
{
    if (buffer_printf(stored, error, "%s", ESCAPE_PREFIX) < 0)
        return -1;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
        bool is_plain = !is_awkward(*at) && *at < 0x80 && *at != '%' && *at != '/';
        if (buffer_printf(stored, error, is_plain ? "%c" : "%%%02X", *at) < 0)
            return -1;
    }
    if (stored->size <= LONGEST_NAME)
        return 0;
    stored->size = LONGEST_STEM;
    return buffer_printf(stored, error, "%%%%%016" PRIx64, stored_hash(name, strlen(name)));
}

char *name_escape(const char *name, error_report *error)
{
    byte_buffer stored = {0};
    if (!needs_escape(name))
        return text_format(error, "%s", name);
    if (append_escaped(name, &stored, error) < 0)
        buffer_free(&stored);
    return (char *)stored.data;
}

static void decode_in_place(char *text)
{
    static const char digits[] = "0123456789ABCDEF";
    char *to = text;
    for (const char *from = text; *from; to++) {
        if (from[0] == '%' && strspn(from + 1, digits) >= 2) {
            *to = (char)((strchr(digits, from[1]) - digits) * 16 +
                         (strchr(digits, from[2]) - digits));
            from += 3;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
}

char *name_unescape(const char *stored, error_report *error)
{
    if (!starts_with(stored, ESCAPE_PREFIX))
        return text_format(error, "%s", stored);
    char *name = text_format(error, "%s", stored + strlen(ESCAPE_PREFIX));
    if (!name)
        return NULL;
    decode_in_place(name);
    char *again = name_escape(name, error);
    /* Only our own spelling is an escape, so two nodes never get one name. */
    bool is_escape = again && strcmp(again, stored) == 0 && *name && !strchr(name, '/') &&
                     strcmp(name, ".") != 0;
    if (!is_escape) {
        free(name);
        name = again ? text_format(error, "%s", stored) : NULL;
    }
    free(again);
    return name;
}

const char *name_of_variable(const char *name)
{
    size_t length = strlen(NON_COORDINATE_PREFIX);
    return starts_with(name, NON_COORDINATE_PREFIX) && name[length] ? name + length : NULL;
}
