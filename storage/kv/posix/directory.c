#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC
};

int disk_sync(const disk_store *store, int file, error_report *error)
{
    if (store->base.settings.sync && fsync(file) < 0)
        return error_system(error, errno, "fsync failed");
    return 0;
}

/* The store's own name is an entry of a directory too. */
static int sync_parent(const disk_store *store, int root, error_report *error)
{
    if (!store->base.settings.sync || !store->base.settings.writable)
        return 0;
    int parent = openat(root, "..", DIRECTORY_FLAGS);
    if (parent < 0)
        return error_system(error, errno, "cannot open the directory above, to sync it");
    int status = disk_sync(store, parent, error);
    close(parent);
    return status;
}

kv_status disk_root(disk_store *store, bool create, int *root, error_report *error)
{
    *root = store->root;
    if (*root >= 0)
        return KV_OK;
    const char *path = store->base.location;
    int opened = open(path, DIRECTORY_FLAGS);
    if (opened < 0 && errno == ENOENT && create && (mkdir(path, 0777) == 0 || errno == EEXIST))
        opened = open(path, DIRECTORY_FLAGS);
    if (opened < 0 && !create && (errno == ENOENT || errno == ENOTDIR))
        return KV_ABSENT;
    if (opened < 0)
        return error_system(error, errno, "cannot open its directory");
    if (sync_parent(store, opened, error) < 0) {
        close(opened);
        return KV_FAILED;
    }
    if (atomic_compare_exchange_strong(&store->root, root, opened))
        *root = opened;
    else
        close(opened);
    return KV_OK;
}

kv_status disk_absence(int root, int code, error_report *error)
{
    if (code != ENOENT && code != ENOTDIR)
        return error_system(error, code, "open failed");
    struct stat status;
    if (fstat(root, &status) < 0 || status.st_nlink == 0)
        return error_set(error, ERROR_IO, "the store was removed while it was open");
    return KV_ABSENT;
}

kv_status disk_key_absence(int root, const char *key, int code, error_report *error)
{
    char above[PATH_MAX];
    struct stat status;
    size_t length = code == ENOENT ? strnlen(key, sizeof above - 1) : 0;
    *(char *)mempcpy(above, key, length) = '\0';
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (fstatat(root, above, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (S_ISLNK(status.st_mode) && fstatat(root, above, &status, 0) < 0)
            return error_set(error, ERROR_IO, "%s is a symbolic link to nothing", above);
        return KV_ABSENT;
    }
    return disk_absence(root, code, error);
}

static kv_status explain_refusal(int parent, const char *name, bool create, error_report *error)
{
    int code = errno;
    struct stat status;
    if (code == ENOENT)
        return KV_ABSENT;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode))
        return error_set(error, ERROR_INVALID,
                         "%s is a symbolic link, and nothing is changed through one", name);
    if (code == ENOTDIR && !create)
        return KV_ABSENT;
    return error_system(error, code, "cannot %s the directory %s", create ? "make" : "open", name);
}

static kv_status descend(disk_store *store, const char *name, bool create, int *directory,
                         error_report *error)
{
    int parent = *directory;
    int child = openat(parent, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    if (child < 0 && errno == ENOENT && create &&
        (mkdirat(parent, name, 0777) == 0 || errno == EEXIST))
        child = openat(parent, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    kv_status status = child < 0 ? explain_refusal(parent, name, create, error) : KV_OK;
    /* Another writer may have made the directory, and not synced it yet. */
    if (status == KV_OK && create && disk_sync(store, parent, error) < 0) {
        close(child);
        status = KV_FAILED;
    }
    disk_leave(store, parent);
    *directory = child;
    return status;
}

kv_status disk_enter(disk_store *store, const char *path, size_t length, bool create,
                     int *directory, error_report *error)
{
    char names[PATH_MAX], *rest = NULL;
    /* Reads open the whole path at once, so nothing may be written that they could not reach. */
    if (strlen(path) >= sizeof names)
        return error_system(error, ENAMETOOLONG, "its path is past the system's limit");
    memcpy(names, path, length);
    names[length] = '\0';

    kv_status status = disk_root(store, create, directory, error);
    for (char *name = strtok_r(names, "/", &rest); name && status == KV_OK;
         name = strtok_r(NULL, "/", &rest))
        status = descend(store, name, create, directory, error);
    return status;
}

void disk_leave(disk_store *store, int directory)
{
    if (directory != store->root)
        close(directory);
}

void disk_prune(disk_store *store, const char *path)
{
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (unlinkat(store->root, above, AT_REMOVEDIR) < 0 && errno != ENOENT)
            return;
    }
}
