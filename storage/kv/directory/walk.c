/* Finding the way among a store's directories. */
#include "storage/kv/directory/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum {
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC
};

int directory_sync(const directory_store *store, int file, error_report *error)
{
    if (store->base.syncs && fsync(file) < 0)
        return error_system(error, errno, "fsync failed");
    return 0;
}

kv_status directory_absence(int root, int code, error_report *error)
{
    if (code != ENOENT && code != ENOTDIR)
        return error_system(error, code, "open failed");
    struct stat status;
    if (fstat(root, &status) < 0 || status.st_nlink == 0)
        return error_set(error, ERROR_IO, "the store was removed while it was open");
    return KV_ABSENT;
}

kv_status directory_key_absence(int root, const char *key, int code, error_report *error)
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
    return directory_absence(root, code, error);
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

/* With `create`, a missing directory is made for that key or prefix. */
static kv_status descend(directory_store *store, const char *name, const char *create,
                         int *directory, error_report *error)
{
    int parent = *directory;
    int child = openat(parent, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    if (child < 0 && errno == ENOENT && create) {
        node_access access;
        directory_access_of(store, create, &access);
        if (directory_make(store, parent, name, &access) == 0 || errno == EEXIST)
            child = openat(parent, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    }
    kv_status status = child < 0 ? explain_refusal(parent, name, create != NULL, error) : KV_OK;
    /* Another writer may have made the directory, and not synced it yet. */
    if (status == KV_OK && create && directory_sync(store, parent, error) < 0) {
        close(child);
        child = -1;
        status = KV_FAILED;
    }
    directory_leave(store, parent);
    *directory = child;
    return status;
}

kv_status directory_enter(directory_store *store, const char *path, size_t length, bool create,
                          int *directory, error_report *error)
{
    char name[PATH_MAX]; /* a name that is cut to fit is still refused as too long */
    const char *whole = create ? path : NULL;
    *directory = store->root;
    for (const char *end = path + length; path < end;) {
        size_t size = strcspn(path, "/");
        *(char *)mempcpy(name, path, size < sizeof name ? size : sizeof name - 1) = '\0';
        kv_status status = descend(store, name, whole, directory, error);
        if (status != KV_OK)
            return status;
        path += size + 1;
    }
    return KV_OK;
}

void directory_leave(directory_store *store, int directory)
{
    if (directory >= 0 && directory != store->root)
        close(directory);
}

void directory_prune(directory_store *store, const char *path)
{
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (unlinkat(store->root, above, AT_REMOVEDIR) < 0 && errno != ENOENT &&
            errno != ENAMETOOLONG)
            return;
    }
}
