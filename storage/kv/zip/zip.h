/* A store that is one local file: a zip archive behind an HDF5 signature, updated in place.
 *
 * The file is a valid archive between any two changes, and after a kill. docs/format-zip.md gives
 * its layout and the order of writes. Another program's archive opens read-only. */
#ifndef STORAGE_KV_ZIP_ZIP_H
#define STORAGE_KV_ZIP_ZIP_H

#include "storage/kv/backend.h"

#include <sys/stat.h>

/* Whether the regular file is an archive, ours or not. */
bool zip_recognizes(const char *path, const struct stat *inode);
/* A kv_opener. KV_REPLACE keeps the file's inode. It empties any file but an archive of ours with
 * the same user block. */
MUST_CHECK kv_store *zip_open(const char *path, kv_mode mode, const kv_settings *settings,
                              error_report *error);

#endif
