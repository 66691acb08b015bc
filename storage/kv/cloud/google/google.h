/* Stores in a bucket of Google Cloud Storage, by its XML API. */
#ifndef STORAGE_KV_CLOUD_GOOGLE_GOOGLE_H
#define STORAGE_KV_CLOUD_GOOGLE_GOOGLE_H

#include "storage/kv/backend.h"

/* The kv_opener of gs://. Where AWS's settings are meant for it, S3's provider serves the store. */
MUST_CHECK kv_store *google_open(const char *url, kv_mode mode, const kv_settings *settings,
                                 error_report *error);

#endif
