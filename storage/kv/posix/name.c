/* A store's directory, seen from outside. */
#include "storage/kv/directory.h"
#include "storage/kv/location.h"
#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

/* The open directory keeps its inode from going to another. */
static bool identify(kv_store *store, struct stat *status)
{
    error_report unused;
    int root;
    return !kv_is_remote(store) && disk_root((disk_store *)store, false, &root, &unused) == KV_OK &&
           fstat(root, status) == 0;
}

bool directory_is_shared(kv_store *a, kv_store *b)
{
    struct stat first, second;
    if (identify(a, &first) && identify(b, &second))
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    return strcmp(kv_location(a), kv_location(b)) == 0;
}

/* From malloc. Unlike realpath, it follows a link to nothing. */
static char *follow_links(const char *path, error_report *error)
{
    char target[PATH_MAX];
    char *name = text_format(error, "%s", path);
    for (int followed = 0; name && followed < MAX_LINKS; followed++) {
        ssize_t length = readlink(name, target, sizeof target);
        if (length <= 0)
            break;
        const char *slash = target[0] == '/' ? NULL : strrchr(name, '/');
        char *next = text_format(error, "%.*s%.*s", slash ? (int)(slash - name) + 1 : 0, name,
                                 (int)length, target);
        free(name);
        name = next;
    }
    return name;
}

static int replace_at(const char *name, error_report *error)
{
    struct stat old;
    if (stat(name, &old) == 0 && !S_ISDIR(old.st_mode)) {
        if (location_remove(name, error) < 0)
            return -1;
        mode_t searchable = (old.st_mode & 0444) >> 2;
        if (mkdir(name, (old.st_mode & 0777) | searchable) == 0)
            return 0;
    }
    return location_make_directory(name, false, error);
}

int directory_replace(const char *path, error_report *error)
{
    char *name = follow_links(path, error);
    int status = name ? replace_at(name, error) : -1;
    free(name);
    return status;
}

bool directory_is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

int location_make_directory(const char *path, bool exclusive, error_report *error)
{
    struct stat status;
    if (mkdir(path, 0777) == 0)
        return 0;
    int code = errno;
    if (code == EEXIST && !exclusive && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return error_system(error, code, "cannot create %s", path);
}

int location_remove(const char *path, error_report *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, ERROR_INVALID, "%s is neither a regular file nor a store", path);
    return remove(path) < 0 ? error_system(error, errno, "cannot remove %s", path) : 0;
}

int location_check_writable(const char *directory, error_report *error)
{
    if (faccessat(AT_FDCWD, directory, W_OK | X_OK, AT_EACCESS) < 0)
        return error_system(error, errno, "cannot write to %s", directory);
    return 0;
}

int disk_prepare(const char *path, kv_mode mode, error_report *error)
{
    struct stat status;
    if (mode == KV_READ)
        return 0;
    if (mode == KV_WRITE)
        return location_check_writable(path, error);
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return mode == KV_REPLACE ? directory_replace(path, error)
                              : location_make_directory(path, mode == KV_CREATE, error);
}

void location_mark(const char *directory)
{
    (void)setxattr(directory, "user.hdf5-vol-zarr.daos-compat", "1", 1, XATTR_CREATE);
}
