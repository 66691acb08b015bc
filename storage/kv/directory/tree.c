/* Removing and moving whole directories. */
#include "storage/kv/directory/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_MOVE_ATTEMPTS = 100
};

/* The directory of a prefix. It may be closed at any time and is opened again on need, so that
 * removing a tree of any depth takes three descriptors. */
typedef struct tree_level {
    directory_store *store;
    const char *prefix;
    size_t length;
    int directory; /* or -1 */
} tree_level;

static kv_status level_open(tree_level *level, bool create, error_report *error)
{
    if (level->directory >= 0)
        return KV_OK;
    return directory_enter(level->store, level->prefix, level->length, create, &level->directory,
                           error);
}

static void level_close(tree_level *level)
{
    directory_leave(level->store, level->directory);
    level->directory = -1;
}

/* The level above a prefix. `name` gets the prefix's last name, from malloc, or NULL. */
static tree_level level_above(directory_store *store, const char *prefix, char **name,
                              error_report *error)
{
    size_t length = strlen(prefix) - 1;
    const char *slash = memrchr(prefix, '/', length);
    size_t start = slash ? (size_t)(slash - prefix) + 1 : 0;
    *name = text_format(error, "%.*s", (int)(length - start), prefix + start);
    return (tree_level){store, prefix, start, -1};
}

typedef enum removal {
    REMOVE_ALL,
    REMOVE_DEBRIS /* temporary files and empty directories, so never what a rival has written */
} removal;

static int remove_entry(tree_level *parent, const struct kv_entry *entry, removal what,
                        error_report *error);

/* `level` is open. `parent` may be NULL. */
static int remove_contents(tree_level *level, tree_level *parent, removal what, error_report *error)
{
    kv_listing entries = {0};
    int status = -1;
    if (directory_read_entries(level->directory, "", false, &entries, error) < 0)
        goto done;
    for (size_t i = 0; i < entries.count; i++) {
        if (parent && entries.entries[i].is_prefix)
            level_close(parent);
        if (remove_entry(level, &entries.entries[i], what, error) < 0)
            goto done;
    }
    status = 0;
done:
    kv_listing_free(&entries);
    return status;
}

static int empty_directory(tree_level *parent, const char *name, removal what, error_report *error)
{
    int directory =
        openat(parent->directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return errno == ENOENT ? 0 : error_system(error, errno, "cannot remove %s", name);
    char *prefix = text_format(error, "%.*s%s/", (int)parent->length, parent->prefix, name);
    tree_level level = {parent->store, prefix, parent->length + strlen(name) + 1, directory};
    int status = prefix ? remove_contents(&level, parent, what, error) : -1;
    level_close(&level);
    free(prefix);
    return status;
}

/* A symbolic link goes, and what it leads to stays. */
static int remove_entry(tree_level *parent, const struct kv_entry *entry, removal what,
                        error_report *error)
{
    if ((what == REMOVE_DEBRIS && !entry->is_prefix && !directory_is_temporary(entry->name)) ||
        (parent->length == 0 && strcmp(entry->name, CLAIMS_NAME) == 0))
        return 0;
    kv_status found = level_open(parent, false, error);
    if (found == KV_OK && entry->is_prefix)
        found = empty_directory(parent, entry->name, what, error) < 0
                    ? KV_FAILED
                    : level_open(parent, false, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? 0 : -1;
    /* A rival who is making the same object may have put a file in the directory since. */
    if (unlinkat(parent->directory, entry->name, entry->is_prefix ? AT_REMOVEDIR : 0) < 0 &&
        errno != ENOENT && errno != ENOTEMPTY)
        return error_system(error, errno, "cannot remove %s", entry->name);
    return 0;
}

/* Gives KV_ABSENT where nothing lies under the name. A file that has the name is not under it. */
static kv_status remove_named(tree_level *parent, char *name, error_report *error)
{
    struct stat inode;
    kv_status found = level_open(parent, false, error);
    if (found != KV_OK)
        return found;
    if (fstatat(parent->directory, name, &inode, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT ? KV_ABSENT : error_system(error, errno, "cannot remove %s", name);
    if (S_ISREG(inode.st_mode))
        return KV_ABSENT;
    struct kv_entry entry = {name, .is_prefix = S_ISDIR(inode.st_mode)};
    if (remove_entry(parent, &entry, REMOVE_ALL, error) < 0)
        return KV_FAILED;
    return parent->directory < 0 ? KV_OK : directory_sync(parent->store, parent->directory, error);
}

int directory_delete_prefix(kv_store *base, const char *prefix, error_report *error)
{
    directory_store *store = (directory_store *)base;
    directory_forget_access(store);
    if (!*prefix) {
        if (remove_contents(&(tree_level){store, "", 0, store->root}, NULL, REMOVE_ALL, error) < 0)
            return -1;
        return directory_sync(store, store->root, error);
    }
    char *name;
    tree_level parent = level_above(store, prefix, &name, error);
    kv_status status = name ? remove_named(&parent, name, error) : KV_FAILED;
    level_close(&parent);
    free(name);
    if (status == KV_OK)
        directory_prune(store, prefix);
    return status == KV_FAILED ? -1 : 0;
}

/* `source` is open. The target's prefix is the whole destination. */
static int rename_entry(const tree_level *source, const char *from, tree_level *target, char *to,
                        error_report *error)
{
    for (int attempts = 0; attempts < MAX_MOVE_ATTEMPTS; attempts++) {
        kv_status entered = level_open(target, true, error);
        if (entered == KV_FAILED && kv_lacks_space(error)) {
            directory_await_reclaiming();
            entered = level_open(target, true, error);
        }
        if (entered != KV_OK)
            return entered == KV_FAILED
                       ? -1
                       : error_set(error, ERROR_IO, "the destination was removed meanwhile");
        if (renameat(source->directory, from, target->directory, to) == 0)
            return 0;
        int code = errno;
        int found = directory_holds_objects(target->store->root, target->prefix, error);
        if (found != 0)
            return found < 0 ? -1 : error_set(error, ERROR_EXISTS, "the destination is not empty");
        if (code == ENOENT && faccessat(source->directory, from, F_OK, 0) < 0)
            return 0;
        if (code == ENOENT)
            level_close(target); /* it was removed as empty, so make it again */
        else if (code != ENOTEMPTY && code != EEXIST)
            return error_system(error, code, "rename failed");
        else if (remove_entry(target, &(struct kv_entry){to, .is_prefix = true}, REMOVE_DEBRIS,
                              error) < 0)
            return -1;
    }
    return error_set(error, ERROR_IO, "the destination cannot be cleared");
}

int directory_move_prefix(kv_store *base, const char *from, const char *to,
                          const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    directory_store *store = (directory_store *)base;
    char *from_name, *to_name;
    tree_level source = level_above(store, from, &from_name, error);
    tree_level target = level_above(store, to, &to_name, error);
    kv_status status = from_name && to_name ? level_open(&source, false, error) : KV_FAILED;
    if (status != KV_OK)
        goto done;
    if ((directory_is_private(store, from) &&
         directory_adapt(store, source.directory, from_name, to, error) < 0) ||
        rename_entry(&source, from_name, &target, to_name, error) < 0 ||
        directory_sync(store, target.directory, error) < 0 ||
        directory_sync(store, source.directory, error) < 0)
        status = KV_FAILED;
    else if (!directory_is_private(store, from))
        directory_prune(store, from);
    if (status == KV_FAILED && kv_lacks_space(error))
        directory_prune(store, to);
done:
    if (!directory_is_private(store, from))
        directory_forget_access(store);
    level_close(&source);
    level_close(&target);
    free(from_name);
    free(to_name);
    return status == KV_FAILED ? -1 : 0;
}
