/* A local store's path, seen from outside the store. Returned text is from malloc. */
#ifndef STORAGE_KV_LOCAL_PATH_H
#define STORAGE_KV_LOCAL_PATH_H

#include "storage/kv/kv.h"

#include <sys/stat.h>

/* The absolute path, with links resolved. The last name need not exist. */
MUST_CHECK char *local_path_locate(const char *path, error_report *error);
/* Where the last name leads. Unlike realpath, it follows a link to nothing. */
MUST_CHECK char *local_path_follow_links(const char *path, error_report *error);
/* Removes a regular file, an empty directory, or a link to a file or directory. */
MUST_CHECK int local_path_remove(const char *path, error_report *error);
/* As in native HDF5, what is at a path is known by its inode. */
kv_identity local_path_identity(const struct stat *inode);

#endif
