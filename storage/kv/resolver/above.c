/* The directories or prefixes that a store lies in. */
#include "storage/kv/directory/directory.h"
#include "storage/kv/local_path.h"
#include "storage/kv/resolver/internal.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Whether the store is a directory or a prefix. A name that cannot be created is neither, and is
 * left for its creation to refuse. */
static bool can_be_part(const resolved_name *name, bool creating, const kv_settings *settings)
{
    kv_opener opener = NULL;
    if (!creating)
        return name->is_url || name->is_directory;
    return container_choose(name, KV_CREATE, settings, &opener, ERROR_IGNORED) == 0 &&
           (name->is_url || opener == directory_open);
}

/* A new store is made where a symbolic link to nothing leads. */
static char *locate(const resolved_name *name, const kv_settings *settings, error_report *error)
{
    if (name->is_url)
        return resolver_locate(name->target, settings, error);
    char *end = local_path_follow_links(name->target, error);
    char *location = end ? local_path_locate(end, error) : NULL;
    free(end);
    return location;
}

static bool holds_any(const char *directory, int length, const char *const *keys)
{
    char path[PATH_MAX];
    for (; *keys; keys++)
        if (snprintf(path, sizeof path, "%.*s/%s", length, directory, *keys) < (int)sizeof path &&
            access(path, R_OK) == 0)
            return true;
    return false;
}

/* The slash after the outermost place that is worth asking, or NULL. */
static const char *find_outermost(const char *location, const char *const *keys)
{
    if (resolver_is_url(location))
        return strchr(strstr(location, "://") + strlen("://"), '/');
    const char *slash = location;
    while (slash && !holds_any(location, (int)(slash - location), keys))
        slash = strchr(slash + 1, '/');
    return slash;
}

int resolver_open_above(const char *name, bool creating, const kv_settings *settings,
                        const char *const *keys, kv_store **outer, char **path, error_report *error)
{
    resolved_name resolved;
    char *location = NULL, *top = NULL;
    int status = 0;
    *outer = NULL;
    *path = NULL;
    if (resolver_inspect(name, &resolved, error) < 0)
        return -1;
    if (!can_be_part(&resolved, creating, settings))
        goto done;
    /* What cannot be located cannot be opened either, which then says why. */
    if (!(location = locate(&resolved, settings, error))) {
        status = error->kind == ERROR_NO_MEMORY ? -1 : 0;
        goto done;
    }
    const char *slash = find_outermost(location, keys);
    if (!slash || !slash[1])
        goto done;
    if (!(top = text_format(error, "%.*s", (int)(slash + 1 - location), location)) ||
        !(*path = text_format(error, "%s", slash + 1)))
        status = -1;
    else if (resolver_open(top, KV_READ, settings, outer, error) < 0)
        status = error->system_code == EACCES ? 0 : -1;
done:
    free(top);
    free(location);
    free(resolved.target);
    return status;
}
