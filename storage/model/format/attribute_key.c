#include "storage/model/format/attribute_key.h"

#include "common/encoding.h"

#include <stdlib.h>
#include <string.h>

static const char *const RESERVED[] = {
    "_nc_hdf5",     "_nc_hdf5_consolidating", "_ARRAY_DIMENSIONS",  "_nczarr_array",
    "_nczarr_attr", "_nczarr_group",          "_nczarr_superblock", "_NCZARR_ARRAY",
    "_NCZARR_ATTR", "_NCZARR_GROUP",          "_NCZARR_SUPERBLOCK",
};

/* The underscores that follow a reserved word, or NULL for any other text. */
static const char *after_reserved(const char *text)
{
    for (size_t i = 0; text[0] == '_' && i < COUNT_OF(RESERVED); i++) {
        size_t length = strlen(RESERVED[i]);
        if (strncmp(text, RESERVED[i], length) == 0 && !text[length + strspn(text + length, "_")])
            return text + length;
    }
    return NULL;
}

bool attribute_key_is_reserved(const char *key)
{
    const char *rest = after_reserved(key);
    return rest && !*rest;
}

char *attribute_key_for_name(const char *name, error_report *error)
{
    byte_buffer key = {0};
    if (utf8_escape(view_of_text(name), &key, error) < 0 ||
        buffer_append(&key, "_", after_reserved(name) ? 1 : 0, error) < 0)
        buffer_free(&key);
    return (char *)key.data;
}

char *attribute_name_for_key(const char *key, error_report *error)
{
    size_t length = strlen(key) - (after_reserved(key) ? 1 : 0);
    byte_buffer name = {0};
    if (utf8_unescape((byte_view){(const uint8_t *)key, length}, &name, error) < 0 ||
        buffer_append(&name, "", 0, error) < 0)
        buffer_free(&name);
    return (char *)name.data;
}
