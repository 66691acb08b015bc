/* Kerchunk's references in JSON, versions 0 and 1, as a read-only store. They are read once, at the
 * open, a piece at a time. */
#ifndef STORAGE_KV_REFERENCE_KERCHUNK_KERCHUNK_H
#define STORAGE_KV_REFERENCE_KERCHUNK_KERCHUNK_H

#include "storage/kv/reference/reference.h"

#include <sys/stat.h>

#define KERCHUNK_TITLE "a file of kerchunk references"

bool kerchunk_recognizes(const char *path, const struct stat *inode);
bool kerchunk_is_suggested(const kv_store *store);
/* Looks at the object that has the store's own name. If that holds references, `*store` becomes a
 * store of their keys, which owns the first; one that is open for writing is refused. */
MUST_CHECK int kerchunk_wrap(kv_store **store, url_opener_finder find_opener, error_report *error);
/* Fails if this is the .zmetadata of references in Parquet, which would pass for that of a store
 * with no chunks. */
MUST_CHECK int kerchunk_refuse_parquet(byte_view zmetadata, error_report *error);

#endif
