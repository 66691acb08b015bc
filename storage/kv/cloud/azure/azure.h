/* Stores in a container of Azure Blob Storage. */
#ifndef STORAGE_KV_CLOUD_AZURE_AZURE_H
#define STORAGE_KV_CLOUD_AZURE_AZURE_H

#include "storage/kv/backend.h"

/* The kv_opener of az://CONTAINER/PATH and az://CONTAINER@ACCOUNT/PATH. */
MUST_CHECK kv_store *azure_open(const char *url, kv_mode mode, const kv_settings *settings,
                                error_report *error);

#endif
