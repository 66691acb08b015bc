#include "storage/kv/local_path.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

char *local_path_locate(const char *path, error_report *error)
{
    char real[PATH_MAX], copy[PATH_MAX];
    if (realpath(path, real))
        return text_format(error, "%s", real);
    if (errno != ENOENT || !*path || strlen(path) >= sizeof copy ||
        !realpath(dirname(memcpy(copy, path, strlen(path) + 1)), real)) {
        error_format_system(error, errno, "cannot open %s", path);
        return NULL;
    }
    return text_format(error, "%s/%s", real[1] ? real : "",
                       basename(memcpy(copy, path, strlen(path) + 1)));
}

char *local_path_follow_links(const char *path, error_report *error)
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

int local_path_remove(const char *path, error_report *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, ERROR_INVALID, "%s is neither a regular file nor a store", path);
    return remove(path) < 0 ? error_system(error, errno, "cannot remove %s", path) : 0;
}

kv_identity local_path_identity(const struct stat *inode)
{
    return (kv_identity){{inode->st_dev, inode->st_ino, 1}}; /* all zeros stands for nothing */
}
