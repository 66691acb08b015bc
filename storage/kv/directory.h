/* A local store's directory, treated as native HDF5 treats its file: it is known by its inode, and
 * is made at the end of any symbolic links. */
#ifndef STORAGE_KV_DIRECTORY_H
#define STORAGE_KV_DIRECTORY_H

#include "storage/kv/kv.h"

/* Whether two stores are one: the same URL, or the same directory, whatever it is called by now. */
bool directory_is_shared(kv_store *a, kv_store *b);

/* Makes a directory in place of a regular file, with no more permissions, or of nothing. */
MUST_CHECK int directory_replace(const char *path, error_report *error);

bool directory_is_link(const char *path);

#endif
