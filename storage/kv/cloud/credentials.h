/* Credentials that are fetched and renewed, for any provider. Safe from any thread. No error holds
 * a secret. */
#ifndef STORAGE_KV_CLOUD_CREDENTIALS_H
#define STORAGE_KV_CLOUD_CREDENTIALS_H

#include "storage/kv/http/http.h"

#include <time.h>

typedef struct cloud_credentials {
    char key_id[256]; /* this and the next are empty for a bearer token */
    char secret[256];
    char token[16384]; /* empty for lasting keys */
    time_t expiry;     /* 0 for never */
} cloud_credentials;

typedef struct credential_supply {
    /* Asks the source now, and waits. */
    int (*fetch)(const void *source, cloud_credentials *credentials, error_report *error);
    const void *source;
    /* Stores with the same one share what was fetched. It is 0 where `fetch` never waits, and then
     * nothing is kept. */
    uint64_t identity;
    /* The source is only a guess, as an instance's is. When it fails, the credentials are empty,
     * and requests go unsigned. */
    bool is_optional;
} credential_supply;

/* Mixes settings, of which any may be NULL, into an identity. Start with 0. */
uint64_t credentials_identify(uint64_t identity, const char *const *texts, size_t count);

/* Never waits. Where the process holds none that will last a while longer, it asks for a renewal.
 * Just after one, `has_renewed` takes whatever that gave. */
MUST_CHECK http_readiness credentials_get(const credential_supply *supply, bool has_renewed,
                                          cloud_credentials *credentials, error_report *error);
/* Asks the source, unless another thread has just done so. A failure of the source is kept for
 * credentials_get to report. */
MUST_CHECK int credentials_renew(const credential_supply *supply, error_report *error);
/* The server called them expired, whatever this machine's clock says. False when they are of a kind
 * that cannot be renewed. */
bool credentials_distrust(const credential_supply *supply);
/* The server has refused an unsigned request. Adds to the error why an optional source gave
 * nothing, and lets a later request ask that again. */
void credentials_explain(const credential_supply *supply, error_report *error);

#endif
