/* Moving a store into a directory that holds a user's files. */
#include "storage/kv/resolver/internal.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static int merge_entry(const char *from, const char *to, const char *name,
                       const char *const *metadata_names, error_report *error)
{
    struct stat inode;
    int status = -1;
    char *source = resolver_join(from, strlen(from), name, error);
    char *target = resolver_join(to, strlen(to), name, error);
    if (!source || !target)
        goto done;
    if (lstat(target, &inode) < 0)
        status =
            rename(source, target) < 0 ? error_system(error, errno, "cannot make %s", target) : 0;
    else if (S_ISDIR(inode.st_mode))
        status = merge_directories(source, target, metadata_names, error);
    else
        error_format(error, ERROR_EXISTS, "%s is in the way", target);
done:
    free(source);
    free(target);
    return status;
}

/* Documents go last, so that a node appears whole. */
int merge_directories(const char *from, const char *to, const char *const *metadata_names,
                      error_report *error)
{
    struct dirent **entries;
    int status = 0, count = scandir(from, &entries, NULL, NULL);
    if (count < 0)
        return error_system(error, errno, "cannot move %s", from);
    for (int documents = 0; documents < 2; documents++)
        for (int i = 0; i < count && status == 0; i++) {
            const char *name = entries[i]->d_name;
            if (kv_is_key(name) && is_among(name, metadata_names) == documents)
                status = merge_entry(from, to, name, metadata_names, error);
        }
    while (count > 0)
        free(entries[--count]);
    free((void *)entries);
    return status == 0 && rmdir(from) < 0 ? error_system(error, errno, "cannot remove %s", from)
                                          : status;
}
