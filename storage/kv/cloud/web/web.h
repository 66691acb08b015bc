/* A store on any web server. It can be read, but neither listed nor written. */
#ifndef STORAGE_KV_CLOUD_WEB_WEB_H
#define STORAGE_KV_CLOUD_WEB_WEB_H

#include "storage/kv/backend.h"

/* The kv_opener of http:// and https://. */
MUST_CHECK kv_store *web_open(const char *url, kv_mode mode, const kv_settings *settings,
                              error_report *error);

#endif
