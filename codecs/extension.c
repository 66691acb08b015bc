/* The ways in which a document names a codec, or another extension. */
#include "codecs/chain.h"

const char *extension_name(const json *extension)
{
    static const char prefix[] = "numcodecs.";
    const char *name = json_text(extension);
    if (!name)
        name = json_text(json_get(extension, json_get(extension, "name") ? "name" : "id"));
    if (!name)
        return "";
    return strncmp(name, prefix, sizeof prefix - 1) == 0 ? name + sizeof prefix - 1 : name;
}

const json *extension_configuration(const json *extension)
{
    return json_get(extension, "name") ? json_get(extension, "configuration") : extension;
}

bool extension_is(const json *extension, const char *name)
{
    return strcmp(extension_name(extension), name) == 0;
}

static bool is_among(const char *keys, const char *key)
{
    while (*keys) {
        size_t length = strcspn(keys, " ");
        if (strlen(key) == length && memcmp(keys, key, length) == 0)
            return true;
        keys += length + (keys[length] == ' ');
    }
    return false;
}

int settings_check(const json *settings, const char *keys, const char *kind, const char *name,
                   error_report *error)
{
    if (json_kind_of(settings) > JSON_NULL && json_kind_of(settings) != JSON_OBJECT)
        return error_set(error, ERROR_CORRUPT, "the settings of %s %s are not a JSON object", kind,
                         name);
    /* numcodecs keeps its id among the settings, in early version 3 stores too. */
    JSON_EACH (setting, settings)
        if (!is_among(keys, json_key(setting)) && strcmp(json_key(setting), "id") != 0)
            return error_set(error, ERROR_UNSUPPORTED, "%s %s has the unknown setting \"%s\"", kind,
                             name, json_key(setting));
    return 0;
}

int extension_check(const json *extension, const char *keys, const char *kind, error_report *error)
{
    const char *name = extension_name(extension);
    if (json_kind_of(extension) != JSON_OBJECT)
        return 0;
    if (json_get(extension, "name") &&
        settings_check(extension, "name configuration must_understand", kind, name, error) < 0)
        return -1;
    return settings_check(extension_configuration(extension), keys, kind, name, error);
}

bool codecs_are_big_endian(const json *codecs)
{
    JSON_EACH (entry, codecs) {
        if (extension_is(entry, "bytes"))
            return json_is_text(json_get(extension_configuration(entry), "endian"), "big");
        if (extension_is(entry, "sharding_indexed"))
            return codecs_are_big_endian(json_get(extension_configuration(entry), "codecs"));
    }
    return false;
}
