/* One snapshot of an Icechunk repository, of format version 1 or 2, as a read-only store.
 *
 * The open reads the snapshot, which holds every document. A manifest is fetched when a request
 * needs it. All of those files are immutable, so other programs' commits change nothing here. */
#ifndef STORAGE_KV_REFERENCE_ICECHUNK_ICECHUNK_H
#define STORAGE_KV_REFERENCE_ICECHUNK_ICECHUNK_H

#include "storage/kv/reference/reference.h"

#include <sys/stat.h>

#define ICECHUNK_TITLE "an Icechunk repository"

bool icechunk_recognizes(const char *path, const struct stat *inode);
bool icechunk_is_suggested(const kv_store *store);
/* If the store's keys are a repository's, `*store` becomes a store of the version that its settings
 * name, which owns the first; one that is open for writing is refused. `top` is optional, and has
 * the names at the top of the store, which save requests. */
MUST_CHECK int icechunk_wrap(kv_store **store, const kv_listing *top, url_opener_finder find_opener,
                             error_report *error);

#endif
