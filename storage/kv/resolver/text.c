/* What the text of a name tells. */
#include "storage/kv/http/url.h"
#include "storage/kv/resolver/internal.h"

#include <string.h>
#include <strings.h>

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

size_t resolver_final_length(const char *name)
{
    for (const char *mark = strstr(name, ".pid"); mark; mark = strstr(mark + 1, ".pid")) {
        const char *number = mark + strlen(".pid");
        const char *program = number + strspn(number, "0123456789");
        if (program > number && *program == '.' &&
            strcmp(program + 1 + strcspn(program + 1, "./"), ".tmp") == 0)
            return (size_t)(mark - name);
    }
    return strlen(name);
}

bool resolver_has_store_suffix(const char *name)
{
    size_t length = resolver_final_length(name), suffix = strlen(".zarr");
    while (length > 0 && name[length - 1] == '/')
        length--;
    return length >= suffix && memcmp(name + length - suffix, ".zarr", suffix) == 0;
}

bool name_may_hold_secret(const char *name)
{
    if (!resolver_is_url(name) || strncasecmp(name, "http", 4) != 0)
        return false;
    const char *authority = strstr(name, "://") + 3;
    return authority[strcspn(authority, "@/")] == '@' || strchr(authority, '?');
}

int resolver_explain(const char *verb, const char *name, error_report *error)
{
    if (!name_may_hold_secret(name))
        return error_wrap(error, "cannot %s %s", verb, name);
    char origin[ORIGIN_SIZE];
    const char *authority = strstr(name, "://") + 3;
    const char *path = authority + strcspn(authority, "/?");
    return error_wrap(error, "cannot %s %s%.*s", verb, url_origin(name, origin),
                      (int)strcspn(path, "?"), path);
}
