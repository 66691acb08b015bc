/* Google's application default credentials: a service account's key, a user's login, or the
 * instance's account. */
#ifndef STORAGE_KV_CLOUD_GOOGLE_IDENTITY_H
#define STORAGE_KV_CLOUD_GOOGLE_IDENTITY_H

#include "storage/kv/cloud/oauth.h"
#include "storage/kv/cloud/settings.h"

typedef struct google_identity {
    const http_settings *http;
    const char *file; /* at most one of these two is set */
    const char *instance_url;
} google_identity;

/* The file that the user named, or the one that gcloud wrote, or NULL. */
const char *google_find_file(text_pool *texts);
/* Fills the identity, which the supply borrows. With nowhere to look, that has no `fetch`. It is
 * always optional, so that a login that has run out does not stand in the way of public data. */
credential_supply google_supply(google_identity *identity, const http_settings *http,
                                text_pool *texts);

#endif
