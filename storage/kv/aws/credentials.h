/* Credentials to sign with. Safe from any thread. No error holds a secret. */
#ifndef STORAGE_KV_AWS_CREDENTIALS_H
#define STORAGE_KV_AWS_CREDENTIALS_H

#include "storage/kv/aws/settings.h"

#include <time.h>

typedef struct aws_credentials {
    char key_id[256];
    char secret[256];
    char token[8192]; /* empty for lasting keys */
    time_t expiry;    /* 0 for never */
} aws_credentials;

/* Asks the source only when the process holds none from it that will last a while longer. */
MUST_CHECK int credentials_get(const aws_settings *settings, aws_credentials *credentials,
                               error_report *error);
/* The server called them expired, whatever this machine's clock says. */
void credentials_distrust(const aws_settings *settings);

/* Asks the source now, and waits. */
MUST_CHECK int credentials_fetch(const aws_settings *settings, const credential_source *source,
                                 aws_credentials *credentials, error_report *error);

#endif
