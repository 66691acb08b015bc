/* A draft: an empty store in memory that stands in for another, so that keys can be prepared which
 * no other program sees. It has that store's location, identity and limits, and does not use it.
 * The draft of a store that is one file has the descriptor -1. */
#ifndef STORAGE_KV_DRAFT_H
#define STORAGE_KV_DRAFT_H

#include "storage/kv/kv.h"

MUST_CHECK int kv_open_draft(const kv_store *original, kv_store **draft, error_report *error);
/* One for a local store that has not been made. */
MUST_CHECK int kv_open_local_draft(const char *path, const kv_settings *settings, kv_store **draft,
                                   error_report *error);

#endif
