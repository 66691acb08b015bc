/* A remote store, and the URLs of its keys. */
#ifndef STORAGE_KV_REMOTE_ADDRESS_H
#define STORAGE_KV_REMOTE_ADDRESS_H

#include "storage/kv/aws/settings.h"
#include "storage/kv/backend.h"

typedef struct remote_store {
    kv_store base;
    kv_identity identity;
    aws_settings aws;
    char *bucket; /* NULL for plain HTTP */
    char *prefix; /* in the bucket, as given: "" or ending in '/'; or the HTTP URL, escaped */
    char *query;  /* plain HTTP: sent with every request, and never shown */
    bool is_google;
    bool is_signed;
    _Atomic uint64_t last_moved; /* when any call last sent or received a byte */

    /* Under network_lock. */
    char region[64];
    uint64_t outages; /* how many times a call has run out of retries */
    bool is_down;     /* and none has been answered since */
    uint64_t rest_until;
    error_report outage;
} remote_store;

/* Sets the location, and the members that the URL decides. */
MUST_CHECK int address_parse(remote_store *store, const char *url, error_report *error);
/* A NULL `key` addresses the bucket. `query` is escaped already, or NULL. */
MUST_CHECK int address_build(const remote_store *store, const char *region, const char *key,
                             const char *query, byte_buffer *url, error_report *error);

#endif
