/* A zip archive behind a URL, read by ranges. It can be listed on any server, and never written.
 *
 * Its directory is read once. A request that finds the archive replaced since then fails. */
#ifndef STORAGE_KV_CLOUD_ZIP_REMOTE_ZIP_H
#define STORAGE_KV_CLOUD_ZIP_REMOTE_ZIP_H

#include "storage/kv/backend.h"

bool remote_zip_is_suggested(const char *location);
/* Looks at the object that has a cloud store's own name. If that is an archive, `*store` becomes a
 * store of its entries, which owns the first; one that is open for writing is refused. */
MUST_CHECK int remote_zip_wrap(kv_store **store, error_report *error);

#endif
