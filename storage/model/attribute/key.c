/* Attribute names as JSON keys. A reserved word, with any underscores after it, gains one more. */
#include "common/encoding.h"
#include "storage/model/attribute/set.h"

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
    if (utf8_escape((byte_view){(const uint8_t *)name, strlen(name)}, &key, error) ||
        buffer_append(&key, "_", after_reserved(name) ? 1 : 0, error))
        buffer_free(&key);
    return (char *)key.data;
}

static char *name_for_key(const char *key, error_report *error)
{
    size_t length = strlen(key) - (after_reserved(key) ? 1 : 0);
    byte_buffer name = {0};
    if (utf8_unescape((byte_view){(const uint8_t *)key, length}, &name, error) ||
        buffer_append(&name, "", 0, error))
        buffer_free(&name);
    return (char *)name.data;
}

/* Owns both strings, either of which may be a failure already reported. */
static model_attribute *new_attribute(model_object *owner, char *name, char *key,
                                      error_report *error)
{
    model_attribute *attribute = name && key ? malloc(sizeof *attribute) : NULL;
    if (!attribute) {
        free(name);
        free(key);
        (void)error_no_memory(error);
        return NULL;
    }
    *attribute = (model_attribute){.owner = owner, .users = 1, .name = name, .key = key};
    return attribute;
}

model_attribute *attribute_new(model_object *owner, const char *name, error_report *error)
{
    return new_attribute(owner, strdup(name), attribute_key_for_name(name, error), error);
}

model_attribute *attribute_new_for_key(model_object *owner, const char *key, error_report *error)
{
    return new_attribute(owner, name_for_key(key, error), strdup(key), error);
}
