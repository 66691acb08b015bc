#include "storage/kv/resolver/resolver.h"

#include "storage/kv/backend.h"
#include "storage/kv/directory.h"
#include "storage/kv/location.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

int resolver_inspect(const char *name, resolved_name *resolved, error_report *error)
{
    location_info info;
    *resolved = (resolved_name){0};
    if (location_inspect(name, &info, error) < 0)
        return -1;
    *resolved = (resolved_name){info.kind == LOCATION_MISSING ? RESOLVED_NOTHING
                                : info.kind == LOCATION_FILE  ? RESOLVED_FILE
                                                              : RESOLVED_STORE,
                                info.target, info.through_pointer, info.kind == LOCATION_DIRECTORY,
                                info.kind == LOCATION_URL};
    return 0;
}

static int check_mode(const resolved_name *name, kv_mode mode, error_report *error)
{
    bool must_exist = mode == KV_READ || mode == KV_WRITE;
    if (name->kind == RESOLVED_NOTHING && must_exist)
        return error_system(error, ENOENT, "%s", name->target);
    if (name->kind == RESOLVED_FILE && must_exist)
        return error_set(error, ERROR_NOT_FOUND, "%s is a file, and not a Zarr store",
                         name->target);
    if (name->kind == RESOLVED_FILE && mode == KV_CREATE)
        return error_set(error, ERROR_EXISTS, "it exists already");
    return 0;
}

static int open_resolved(const resolved_name *name, kv_mode mode, const kv_settings *settings,
                         kv_store **store, error_report *error)
{
    kv_settings chosen = *settings;
    chosen.writable = mode != KV_READ;
    if (check_mode(name, mode, error) < 0 ||
        (!name->is_url && disk_prepare(name->target, mode, error) < 0) ||
        kv_open(name->target, &chosen, store, error) < 0)
        return -1;
    if (name->is_url || disk_hold(*store, error) == 0)
        return 0;
    kv_close(*store, ERROR_IGNORED);
    *store = NULL;
    return -1;
}

int resolver_open(const char *name, kv_mode mode, const kv_settings *settings, kv_store **store,
                  error_report *error)
{
    resolved_name resolved;
    *store = NULL;
    if (resolver_inspect(name, &resolved, error) < 0)
        return -1;
    int status = open_resolved(&resolved, mode, settings, store, error);
    free(resolved.target);
    return status;
}

int resolver_identify(const char *name, const kv_settings *settings, kv_identity *identity,
                      error_report *error)
{
    resolved_name resolved;
    kv_store *store = NULL;
    struct stat inode;
    int status = -1;
    *identity = (kv_identity){0};
    if (resolver_inspect(name, &resolved, error) < 0 ||
        (resolved.is_url && open_resolved(&resolved, KV_READ, settings, &store, error) < 0))
        goto done;
    if (store)
        *identity = kv_identity_of(store);
    else if (stat(resolved.target, &inode) == 0)
        *identity = kv_identity_of_inode(&inode);
    status = kv_close(store, error);
done:
    free(resolved.target);
    return status;
}

char *resolver_locate(const char *name, const kv_settings *settings, error_report *error)
{
    resolved_name resolved;
    kv_store *store = NULL;
    char *location = NULL;
    if (resolver_inspect(name, &resolved, error) < 0)
        return NULL;
    if (!resolved.is_url)
        location = disk_locate(resolved.target, error);
    else if (open_resolved(&resolved, KV_READ, settings, &store, error) == 0)
        location = text_format(error, "%s", kv_location(store));
    kv_close(store, ERROR_IGNORED);
    free(resolved.target);
    return location;
}

int resolver_remove_file(const char *location, error_report *error)
{
    return location_remove(location, error);
}

int resolver_destroy(const char *name, const kv_settings *settings, resolver_emptier empty,
                     void *context, error_report *error)
{
    if (directory_is_link(name))
        return location_remove(name, error);
    resolved_name resolved;
    kv_store *store = NULL;
    int status = -1;
    if (resolver_inspect(name, &resolved, error) < 0 ||
        open_resolved(&resolved, KV_WRITE, settings, &store, error) < 0 ||
        empty(store, context, error) < 0 || kv_flush(store, error) < 0 ||
        (!resolved.is_url && location_remove(kv_location(store), error) < 0) ||
        (resolved.is_pointer && location_remove(name, error) < 0))
        goto done;
    status = 0;
done:
    kv_close(store, ERROR_IGNORED); /* nothing is left to store */
    free(resolved.target);
    return status;
}

static int rename_url(const char *from, const char *to, const kv_settings *settings,
                      const char *const *metadata_names, error_report *error)
{
    int length = (int)(strrchr(to, '/') + 1 - to), status = -1;
    char *parent = text_format(error, "%.*s", length, to);
    char *from_prefix = text_format(error, "%s/", from + length);
    char *to_prefix = text_format(error, "%s/", to + length);
    kv_store *store = NULL;
    if (!parent || !from_prefix || !to_prefix ||
        resolver_open(parent, KV_WRITE, settings, &store, error) < 0 ||
        kv_move_prefix(store, from_prefix, to_prefix, metadata_names, error) < 0)
        goto done;
    status = kv_flush(store, error);
done:
    kv_close(store, ERROR_IGNORED);
    free(parent);
    free(from_prefix);
    free(to_prefix);
    return status;
}

int resolver_rename(const char *from, const char *to, const kv_settings *settings,
                    const char *const *metadata_names, error_report *error)
{
    if (resolver_is_url(to))
        return rename_url(from, to, settings, metadata_names, error);
    if (rename(from, to) == 0)
        return 0;
    /* A directory does not replace a file in one step, nor a file an empty directory. */
    if ((errno == ENOTDIR || errno == EISDIR) && remove(to) == 0 && rename(from, to) == 0)
        return 0;
    return error_system(error, errno, "cannot rename it");
}

/* The real path of the directory that holds `path`, with a slash at its end. */
static char *real_parent(const char *path, error_report *error)
{
    char *copy = strdup(path);
    char *real = copy ? realpath(dirname(copy), NULL) : NULL;
    if (!real)
        error_format_system(error, errno, "cannot find the directory of %s", path);
    char *parent = real ? text_format(error, "%s%s", real, real[1] ? "/" : "") : NULL;
    free(real);
    free(copy);
    return parent;
}

/* The user's path starts from the working directory, and a pointer file's from its own. */
static int path_from_pointer(char *store, const char *file, byte_buffer *path, error_report *error)
{
    int status = -1;
    char *from = real_parent(file, error);
    char *to = from ? real_parent(store, error) : NULL;
    if (!to)
        goto done;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; from[i]; i++)
        if (from[i] == '/' && buffer_printf(path, error, "../") < 0)
            goto done;
    status = buffer_printf(path, error, "%s%s", to + shared, basename(store));
done:
    free(from);
    free(to);
    return status;
}

int resolver_write_pointer(const char *file, const char *store, error_report *error)
{
    resolved_name resolved;
    byte_buffer path = {0};
    int status = -1;
    if (resolver_inspect(store, &resolved, error) < 0)
        return -1;
    if (resolved.kind == RESOLVED_FILE)
        error_format(error, ERROR_INVALID, "%s is a file, not a store", resolved.target);
    else if (resolver_is_absolute(resolved.target))
        status = location_write_pointer(file, resolved.target, error);
    else if (path_from_pointer(resolved.target, file, &path, error) < 0)
        goto done;
    else if (strcmp((char *)path.data, strrchr(file, '/') ? strrchr(file, '/') + 1 : file) == 0)
        error_format(error, ERROR_INVALID, "%s cannot point to itself", file);
    else
        status = location_write_pointer(file, (char *)path.data, error);
done:
    buffer_free(&path);
    free(resolved.target);
    return status;
}

void resolver_mark(const char *name)
{
    resolved_name resolved;
    if (resolver_inspect(name, &resolved, ERROR_IGNORED) == 0 && resolved.is_directory)
        location_mark(resolved.target);
    free(resolved.target);
}

bool resolver_is_marked(const char *name)
{
    char names[4096];
    ssize_t size = listxattr(name, names, sizeof names);
    return size > 0 && memmem(names, (size_t)size, ".daos", strlen(".daos"));
}

bool resolver_is_url(const char *name)
{
    return location_is_url(name);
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

int resolver_explain(const char *verb, const char *name, error_report *error)
{
    return location_explain(verb, name, error);
}
