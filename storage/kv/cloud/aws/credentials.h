/* Credentials to sign with. Safe from any thread. No error holds a secret. */
#ifndef STORAGE_KV_CLOUD_AWS_CREDENTIALS_H
#define STORAGE_KV_CLOUD_AWS_CREDENTIALS_H

#include "storage/kv/cloud/aws/settings.h"

#include <time.h>

typedef struct aws_credentials {
    char key_id[256];
    char secret[256];
    char token[8192]; /* empty for lasting keys */
    time_t expiry;    /* 0 for never */
} aws_credentials;

/* Never waits. Where the process holds none that will last a while longer, it asks for a renewal.
 * Just after one, `has_renewed` takes whatever that gave. */
MUST_CHECK http_readiness credentials_get(const aws_settings *settings, bool has_renewed,
                                          aws_credentials *credentials, error_report *error);
/* Asks the source, unless another thread has just done so. A failure of the source is kept for
 * credentials_get to report. */
MUST_CHECK int credentials_renew(const aws_settings *settings, error_report *error);
/* The server called them expired, whatever this machine's clock says. False when they are of a kind
 * that cannot be renewed. */
bool credentials_distrust(const aws_settings *settings);

/* Asks the source now, and waits. */
MUST_CHECK int credentials_fetch(const aws_settings *settings, const credential_source *source,
                                 aws_credentials *credentials, error_report *error);

#endif
