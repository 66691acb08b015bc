/* What the text of a name tells. */
#include "common/encoding.h"
#include "storage/kv/http/url.h"
#include "storage/kv/resolver/internal.h"

#include <stdio.h>
#include <string.h>

bool resolver_is_url(const char *name)
{
    return opener_of_url(name) != NULL;
}

bool resolver_is_absolute(const char *name)
{
    return *name == '/' || resolver_is_url(name);
}

bool resolver_contains(const char *outer, const char *inner)
{
    size_t length = strlen(outer);
    return strncmp(inner, outer, length) == 0 && inner[length] == '/';
}

const char *resolver_last_part(const char *name)
{
    const char *slash = strrchr(name, '/');
    if (resolver_is_url(name))
        return NULL;
    return slash ? slash + 1 : name;
}

char *resolver_join(const char *directory, size_t length, const char *name, error_report *error)
{
    return text_format(error, "%.*s%s%s", (int)length, directory,
                       length == 0 || directory[length - 1] == '/' ? "" : "/", name);
}

char *resolver_beside(const char *neighbour, const char *name, error_report *error)
{
    size_t length = strlen(neighbour);
    while (length > 0 && neighbour[length - 1] == '/')
        length--;
    while (length > 0 && neighbour[length - 1] != '/')
        length--;
    return resolver_join(neighbour, length, name, error);
}

char *resolver_sibling(const char *location, const char *suffix, error_report *error)
{
    if (resolver_is_url(location) && !strchr(strstr(location, "://") + strlen("://"), '/')) {
        error_format(error, ERROR_INVALID, "name a store inside %s, such as %s/data.zarr", location,
                     location);
        return NULL;
    }
    return text_format(error, "%s%s", location, suffix);
}

static bool ends_with(const char *name, size_t length, const char *suffix)
{
    return length >= strlen(suffix) &&
           memcmp(name + length - strlen(suffix), suffix, strlen(suffix)) == 0;
}

static bool has_zip_suffix(const char *name, size_t length)
{
    return ends_with(name, length, ".zip") || ends_with(name, length, ".ozx");
}

kv_container resolver_container_named(const char *name)
{
    size_t length = programs_final_length(name);
    const char *slash = strrchr(name, '/');
    if (has_zip_suffix(name, length))
        return KV_CONTAINER_ZIP;
    if (ends_with(name, length, "/") || ends_with(name, length, ".zarr") ||
        strstr(slash ? slash : name, ".zarr."))
        return KV_CONTAINER_DIRECTORY;
    return KV_CONTAINER_AUTO;
}

bool resolver_has_store_suffix(const char *name)
{
    size_t length = programs_final_length(name);
    if (has_zip_suffix(name, length))
        return true;
    while (length > 0 && name[length - 1] == '/')
        length--;
    return ends_with(name, length, ".zarr");
}

bool name_may_hold_secret(const char *name)
{
    if (!resolver_is_url(name) || ascii_ncasecmp(name, "http", 4) != 0)
        return false;
    const char *authority = strstr(name, "://") + 3;
    return authority[strcspn(authority, "@/")] == '@' || strchr(authority, '?');
}

int resolver_explain(const char *verb, const char *name, error_report *error)
{
    if (!name_may_hold_secret(name)) {
        char context[ERROR_MESSAGE_SIZE];
        snprintf(context, sizeof context, "cannot %s %s: ", verb, name);
        bool is_said = strncmp(error->message, context, strlen(context)) == 0;
        return is_said ? -1 : error_wrap(error, "cannot %s %s", verb, name);
    }
    char origin[ORIGIN_SIZE];
    const char *authority = strstr(name, "://") + 3;
    const char *path = authority + strcspn(authority, "/?");
    return error_wrap(error, "cannot %s %s%.*s", verb, url_origin(name, origin),
                      (int)strcspn(path, "?"), path);
}
