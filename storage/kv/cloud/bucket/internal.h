/* The functions of a bucket's backend. */
#ifndef STORAGE_KV_CLOUD_BUCKET_INTERNAL_H
#define STORAGE_KV_CLOUD_BUCKET_INTERNAL_H

#include "storage/kv/cloud/bucket/bucket.h"

/* list.c */

void bucket_list(bucket_store *store, kv_request *request);

/* bulk.c */

MUST_CHECK int bucket_delete_keys(kv_store *store, const char *const *keys, size_t count,
                                  error_report *error);
MUST_CHECK int bucket_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int bucket_copy_keys(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                                error_report *error);
MUST_CHECK int bucket_move_prefix(kv_store *store, const char *from, const char *to,
                                  const char *const *metadata_names, error_report *error);

#endif
