/* OAuth 2's bearer tokens: fetching one, and sending it. */
#ifndef STORAGE_KV_CLOUD_OAUTH_H
#define STORAGE_KV_CLOUD_OAUTH_H

#include "storage/kv/cloud/credentials.h"
#include "storage/kv/cloud/service.h"

/* Asks a service for a token, and frees the reply. `secret` is the one that the call sends, or
 * NULL: no error quotes it. */
MUST_CHECK int oauth_ask(service_call *call, const char *secret, cloud_credentials *credentials,
                         error_report *error);
/* The same, by posting names and values, the last of which is the secret. */
MUST_CHECK int oauth_exchange(const http_settings *settings, const char *url,
                              const char *const (*fields)[2], size_t count,
                              cloud_credentials *credentials, error_report *error);

/* For `prepare`. An optional supply that has no token adds nothing. */
MUST_CHECK http_readiness oauth_authorize(http_call *call, const credential_supply *supply);
/* The token that the current attempt sent, or NULL. */
const char *oauth_token_sent(const http_call *call);

#endif
