/* A store in a directory, with a file for each key.
 *
 * Reads follow symbolic links, since annexed data sets are made of them, unless the setting
 * `allowed` limits that. Writes and deletes reach their directory a name at a time and never
 * through a link, so they stay inside the store. */
#ifndef STORAGE_KV_DIRECTORY_DIRECTORY_H
#define STORAGE_KV_DIRECTORY_DIRECTORY_H

#include "storage/kv/backend.h"
#include "storage/kv/local_access.h"

#include <sys/stat.h>

/* Any directory is such a store. */
bool directory_recognizes(const char *path, const struct stat *inode);
/* A kv_opener. As native HDF5 does with its file, KV_REPLACE follows symbolic links. */
MUST_CHECK kv_store *directory_open(const char *path, kv_mode mode, const kv_settings *settings,
                                    error_report *error);

/* These two go by the root document of the store at a path. Without one, the access is not set. */
local_access directory_access_of_files(const char *path);
bool directory_is_read_only(const char *path);

#endif
