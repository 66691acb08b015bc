#include "storage/kv/local_path.h"
#include "storage/kv/resolver/internal.h"
#include "storage/kv/resolver/wrapper.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    MAX_POINTER_CHAIN = 8
};

typedef struct resolution {
    resolved_name name;
    kv_opener opener;     /* of the store that is there */
    kv_identity identity; /* of what lies at a path */
} resolution;

/* Gives `next` when the target is a pointer file. */
static int examine_target(resolution *found, bool writes, char **next, error_report *error)
{
    resolved_name *name = &found->name;
    struct stat inode;
    *next = NULL;
    if ((found->opener = opener_of_url(name->target))) {
        name->kind = RESOLVED_STORE;
        name->is_url = true;
        return 0;
    }
    if (stat(name->target, &inode) == 0) {
        bool is_original;
        found->opener = opener_of_path(name->target, &inode);
        if (!found->opener && pointer_read(name->target, &inode, next, &is_original, error) < 0)
            return -1;
        if (*next && writes && !is_original) {
            int status = pointer_refuse(name->target, *next, error);
            free(*next);
            return status;
        }
        if (*next)
            return 0;
        found->identity = local_path_identity(&inode);
        name->kind = found->opener ? RESOLVED_STORE : RESOLVED_FILE;
        name->is_directory = S_ISDIR(inode.st_mode);
        name->is_file = S_ISREG(inode.st_mode);
        name->is_empty = name->is_file && inode.st_size == 0;
        if (writes && references_check_writable(found->opener, name->target, error) < 0)
            return -1;
        if (writes && name->is_pointer && !found->opener)
            return error_set(error, ERROR_INVALID,
                             "the pointer file leads to %s, which is a file, and not a Zarr store",
                             name->target);
    } else if (errno != ENOENT && errno != ENOTDIR) {
        return error_system(error, errno, "cannot open %s", name->target);
    }
    return 0;
}

/* After a failure there is nothing to free. */
static int resolve(const char *name, bool writes, resolution *found, error_report *error)
{
    *found = (resolution){.name.target = text_format(error, "%s", name)};
    char *next;
    for (int hops = 0; found->name.target && examine_target(found, writes, &next, error) == 0;
         hops++) {
        if (!next)
            return 0;
        free(found->name.target);
        found->name = (resolved_name){.target = next, .is_pointer = true};
        if (hops == MAX_POINTER_CHAIN) {
            error_format(error, ERROR_CORRUPT, "the pointer file %s leads to a loop", name);
            break;
        }
    }
    free(found->name.target);
    *found = (resolution){0};
    return -1;
}

int resolver_inspect(const char *name, resolved_name *resolved, error_report *error)
{
    resolution found;
    int status = resolve(name, false, &found, error);
    *resolved = found.name;
    return status;
}

/* Any zip archive passes for a store by its first bytes, but only ours open for writing. */
static int check_own_archive(const resolution *found, error_report *error)
{
    kv_store *store;
    if (!found->name.is_pointer || !found->name.is_file)
        return 0;
    if (kv_open(found->opener, found->name.target, KV_JOIN, &(kv_settings){0}, &store, error) < 0)
        return error_wrap(error, "the pointer file leads to %s", found->name.target);
    return kv_close(store, error);
}

int resolver_check_writable(const char *name, error_report *error)
{
    resolution found;
    int status = resolve(name, true, &found, error) < 0 ? -1 : check_own_archive(&found, error);
    free(found.name.target);
    return status;
}

static int check_mode(const resolved_name *name, kv_mode mode, error_report *error)
{
    bool must_exist = mode == KV_READ || mode == KV_WRITE;
    if (name->kind == RESOLVED_NOTHING && must_exist)
        return error_system(error, ENOENT, "%s", name->target);
    if (name->kind == RESOLVED_FILE && must_exist)
        return error_set(error, ERROR_NOT_FOUND, "%s is a file, and not a Zarr store",
                         name->target);
    if ((name->kind == RESOLVED_FILE && mode != KV_REPLACE) || (name->is_file && mode == KV_CREATE))
        return error_set(error, ERROR_EXISTS, "it exists already");
    return 0;
}

static int open_found(const resolution *found, kv_mode mode, const kv_settings *settings,
                      kv_store **store, error_report *error)
{
    kv_opener opener = found->opener;
    bool is_new = !opener || mode == KV_CREATE || mode == KV_REPLACE;
    if (check_mode(&found->name, mode, error) < 0 ||
        (mode == KV_REPLACE && check_own_archive(found, error) < 0) ||
        (is_new && container_choose(&found->name, mode, settings, &opener, error) < 0))
        return -1;
    return kv_open(opener, found->name.target, mode, settings, store, error);
}

int resolver_open(const char *name, kv_mode mode, const kv_settings *settings, kv_store **store,
                  error_report *error)
{
    resolution found;
    *store = NULL;
    if (resolve(name, mode != KV_READ, &found, error) < 0)
        return -1;
    int status = open_found(&found, mode, settings, store, error);
    free(found.name.target);
    return status < 0 ? -1 : resolver_wrap(mode, store, error);
}

int resolver_open_object(const char *url, const kv_settings *settings, kv_store **store,
                         error_report *error)
{
    return kv_open(opener_of_url(url), url, KV_READ, settings, store, error);
}

/* Opens the store behind a URL, which has no effect, and gives NULL for a path. */
static int resolve_and_ask(const char *name, const kv_settings *settings, resolution *found,
                           kv_store **store, error_report *error)
{
    *store = NULL;
    if (resolve(name, false, found, error) < 0)
        return -1;
    return found->name.is_url ? open_found(found, KV_READ, settings, store, error) : 0;
}

int resolver_identify(const char *name, const kv_settings *settings, kv_identity *identity,
                      error_report *error)
{
    resolution found;
    kv_store *store;
    int status = resolve_and_ask(name, settings, &found, &store, error);
    *identity = store ? kv_identity_of(store) : found.identity;
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    free(found.name.target);
    return status;
}

char *resolver_locate(const char *name, const kv_settings *settings, error_report *error)
{
    resolution found;
    kv_store *store;
    char *location = NULL;
    if (resolve_and_ask(name, settings, &found, &store, error) == 0)
        location = store ? text_format(error, "%s", kv_location(store))
                         : local_path_locate(found.name.target, error);
    kv_close(store, ERROR_IGNORED); /* nothing was written */
    free(found.name.target);
    return location;
}

int resolver_remove_file(const char *location, error_report *error)
{
    return local_path_remove(location, error);
}

static int open_and_empty(const resolution *found, kv_mode mode, const kv_settings *settings,
                          resolver_emptier empty, void *context, bool *holds_others,
                          error_report *error)
{
    kv_store *store = NULL;
    int status = -1;
    if (open_found(found, mode, settings, &store, error) < 0 ||
        resolver_wrap(KV_REPLACE, &store, error) < 0 ||
        empty(store, mode == KV_WRITE, context, holds_others, error) < 0 ||
        kv_prepare_close(store, error) < 0 ||
        (!found->name.is_url && !*holds_others && local_path_remove(kv_location(store), error) < 0))
        goto done;
    status = 0;
done:
    kv_close(store, ERROR_IGNORED); /* it is gone, or there is a failure to report */
    return status;
}

int resolver_destroy(const char *name, const kv_settings *settings, resolver_emptier empty,
                     void *context, error_report *error)
{
    struct stat inode;
    if (lstat(name, &inode) == 0 && S_ISLNK(inode.st_mode))
        return local_path_remove(name, error);
    resolution found;
    kv_settings unlocked = *settings;
    bool holds_others = false;
    int status = -1;
    unlocked.locking = KV_LOCK_NEVER;
    if (resolve(name, true, &found, error) < 0 ||
        (found.name.is_file &&
         open_and_empty(&found, KV_READ, &unlocked, empty, context, &holds_others, error) < 0) ||
        ((!found.name.is_file || holds_others) &&
         open_and_empty(&found, KV_WRITE, settings, empty, context, &holds_others, error) < 0) ||
        (found.name.is_pointer && local_path_remove(name, error) < 0))
        goto done;
    status = 0;
done:
    free(found.name.target);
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
    if (errno == ENOTEMPTY || errno == EEXIST)
        return merge_directories(from, to, metadata_names, error);
    /* A directory does not replace a file in one step, nor a file an empty directory. */
    if ((errno == ENOTDIR || errno == EISDIR) && remove(to) == 0 && rename(from, to) == 0)
        return 0;
    return error_system(error, errno, "cannot rename it");
}

int resolver_write_pointer(const char *file, const char *store, error_report *error)
{
    resolved_name resolved;
    if (resolver_inspect(store, &resolved, error) < 0)
        return -1;
    int status = resolved.kind == RESOLVED_FILE
                     ? error_set(error, ERROR_INVALID, "%s is a file, not a store", resolved.target)
                     : pointer_write(file, resolved.target, error);
    free(resolved.target);
    return status;
}

void resolver_mark(const char *name)
{
    resolved_name resolved;
    if (resolver_inspect(name, &resolved, ERROR_IGNORED) == 0 && resolved.is_directory)
        (void)setxattr(resolved.target, "user.hdf5-vol-zarr.daos-compat", "1", 1, XATTR_CREATE);
    free(resolved.target);
}

bool resolver_is_marked(const char *name)
{
    char names[4096];
    ssize_t size = listxattr(name, names, sizeof names);
    return size > 0 && memmem(names, (size_t)size, ".daos", strlen(".daos"));
}
