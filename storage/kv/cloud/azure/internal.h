/* What the files of the Azure provider share. */
#ifndef STORAGE_KV_CLOUD_AZURE_INTERNAL_H
#define STORAGE_KV_CLOUD_AZURE_INTERNAL_H

#include "storage/kv/cloud/bucket/bucket.h"
#include "storage/kv/cloud/oauth.h"
#include "storage/kv/cloud/settings.h"

/* An application's or a machine's identity in Microsoft Entra. What it does not use is NULL. */
typedef struct azure_identity {
    const http_settings *http;
    const char *url; /* of the service that gives tokens */
    const char *client;
    const char *secret;
    const char *token_file;
    const char *header; /* a managed identity's service wants `secret` in it */
} azure_identity;

/* Azure refuses the token of a stranger even where it needs none. */
typedef enum azure_access {
    ACCESS_UNKNOWN,
    ACCESS_TRYING_UNSIGNED,
    ACCESS_UNSIGNED,
    ACCESS_BY_TOKEN
} azure_access;

typedef struct azure_store {
    bucket_store bucket;
    text_pool texts; /* owns every string */
    http_settings http;
    const char *account;
    const char *container_url; /* with no '/' at its end */

    /* At most one of these three is set. */
    byte_buffer key;
    const char *sas;          /* escaped, as a query */
    credential_supply supply; /* of `identity` */

    azure_identity identity;
    _Atomic azure_access access;
} azure_store;

/* settings.c and identity.c. Loading sends no request. */

MUST_CHECK int azure_configure(bucket_store *store, const kv_settings *settings,
                               error_report *error);
/* Sets the store's supply, if the environment allows any. */
MUST_CHECK int azure_find_identity(azure_store *store, error_report *error);

/* request.c and reply.c */

MUST_CHECK int azure_address(http_call *call);
MUST_CHECK http_readiness azure_prepare(http_call *call);
http_outcome azure_classify(http_call *call);

#endif
