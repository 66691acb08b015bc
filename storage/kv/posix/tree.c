/* Removing and moving whole directories. */
#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_MOVE_ATTEMPTS = 100
};

static int remove_entry(int parent, const char *name, error_report *error);

static int empty_directory(int directory, error_report *error)
{
    kv_listing entries = {0};
    int status = disk_read_directory(directory, "", false, &entries, error);
    for (size_t i = 0; status == 0 && i < entries.count; i++)
        status = remove_entry(directory, entries.entries[i].name, error);
    kv_listing_free(&entries);
    return status;
}

/* A symbolic link goes, and what it leads to stays. */
static int remove_entry(int parent, const char *name, error_report *error)
{
    if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
        return 0;
    int code = errno;
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0 && errno == ENOENT)
        return 0;
    if (directory < 0)
        return error_system(error, errno == ENOTDIR ? code : errno, "cannot remove %s", name);
    int status = empty_directory(directory, error);
    close(directory);
    /* A rival who is making the same object may have put a file there since. */
    if (status == 0 && unlinkat(parent, name, AT_REMOVEDIR) < 0 && errno != ENOENT &&
        errno != ENOTEMPTY)
        return error_system(error, errno, "cannot remove %s", name);
    return status;
}

/* A prefix as an entry of the directory above it. */
typedef struct prefix_entry {
    int parent;
    char *name;
} prefix_entry;

static kv_status entry_open(disk_store *store, const char *prefix, bool create, prefix_entry *entry,
                            error_report *error)
{
    size_t length = strlen(prefix) - 1;
    const char *slash = memrchr(prefix, '/', length);
    size_t start = slash ? (size_t)(slash - prefix) + 1 : 0;
    kv_status status = disk_enter(store, prefix, start, create, &entry->parent, error);
    if (status != KV_OK)
        return status;
    entry->name = strndup(prefix + start, length - start);
    if (entry->name)
        return KV_OK;
    disk_leave(store, entry->parent);
    return error_no_memory(error);
}

static int entry_close(disk_store *store, prefix_entry *entry, int status, error_report *error)
{
    if (status == 0)
        status = disk_sync(store, entry->parent, error);
    disk_leave(store, entry->parent);
    free(entry->name);
    return status;
}

static int delete_everything(disk_store *store, error_report *error)
{
    int root;
    kv_status status = disk_root(store, false, &root, error);
    if (status != KV_OK)
        return status == KV_ABSENT ? 0 : -1;
    return empty_directory(root, error) < 0 ? -1 : disk_sync(store, root, error);
}

int disk_delete_prefix(kv_store *base, const char *prefix, error_report *error)
{
    disk_store *store = (disk_store *)base;
    if (!*prefix)
        return delete_everything(store, error);
    prefix_entry entry;
    kv_status found = entry_open(store, prefix, false, &entry, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? 0 : -1;

    /* An object that has the prefix's name is not under it. */
    struct stat status;
    bool stays = fstatat(entry.parent, entry.name, &status, AT_SYMLINK_NOFOLLOW) == 0
                     ? S_ISREG(status.st_mode)
                     : errno == ENOENT;
    int result = stays ? 0 : remove_entry(entry.parent, entry.name, error);
    if (entry_close(store, &entry, result, error) < 0)
        return -1;
    if (!stays)
        disk_prune(store, prefix);
    return 0;
}

/* Removes temporary files and empty directories, and so never what a rival publishes meanwhile. */
static int remove_debris(int parent, const char *name, error_report *error)
{
    int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return 0;
    kv_listing entries = {0};
    int status = disk_read_directory(directory, "", false, &entries, error);
    for (size_t i = 0; status == 0 && i < entries.count; i++) {
        const struct kv_entry *entry = &entries.entries[i];
        if (entry->is_prefix)
            status = remove_debris(directory, entry->name, error);
        else if (disk_is_temporary(entry->name))
            (void)unlinkat(directory, entry->name, 0);
    }
    kv_listing_free(&entries);
    close(directory);
    (void)unlinkat(parent, name, AT_REMOVEDIR);
    return status;
}

static int rename_entry(const prefix_entry *source, const prefix_entry *target, int root,
                        const char *to, error_report *error)
{
    for (int attempts = 0; attempts < MAX_MOVE_ATTEMPTS; attempts++) {
        if (renameat(source->parent, source->name, target->parent, target->name) == 0)
            return 0;
        int code = errno;
        int found = disk_holds_objects(root, to, error);
        if (found != 0)
            return found < 0 ? -1 : error_set(error, ERROR_EXISTS, "the destination is not empty");
        if (code == ENOENT && faccessat(source->parent, source->name, F_OK, 0) < 0)
            return 0;
        if (code != ENOTEMPTY && code != EEXIST)
            return error_system(error, code, "rename failed");
        if (remove_debris(target->parent, target->name, error) < 0)
            return -1;
    }
    return error_set(error, ERROR_IO, "the destination cannot be cleared");
}

int disk_move_prefix(kv_store *base, const char *from, const char *to,
                     const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    disk_store *store = (disk_store *)base;
    prefix_entry source, target;
    kv_status found = entry_open(store, from, false, &source, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? 0 : -1;
    found = entry_open(store, to, true, &target, error);
    int status = -1;
    if (found == KV_OK)
        status = entry_close(store, &target, rename_entry(&source, &target, store->root, to, error),
                             error);
    else if (found == KV_ABSENT)
        error_format(error, ERROR_IO, "the destination was removed meanwhile");
    if (entry_close(store, &source, status, error) < 0)
        return -1;
    if (!disk_is_private(store, from))
        disk_prune(store, from);
    return 0;
}
