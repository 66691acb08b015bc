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
