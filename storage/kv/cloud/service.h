/* One blocking request to a service that hands out credentials. It follows no redirect, and is
 * left out of the log and the counters. */
#ifndef STORAGE_KV_CLOUD_SERVICE_H
#define STORAGE_KV_CLOUD_SERVICE_H

#include "storage/kv/http/http.h"

typedef struct service_call {
    const http_settings *settings;
    const char *method;
    const char *url;
    const char *form;
    const char *header; /* sent when `value` is not NULL */
    const char *value;
    /* Optional. */
    int (*sign)(const struct service_call *call, struct curl_slist **headers, error_report *error);
    const void *signer;
    bool is_nearby;    /* no proxy, and little patience */
    unsigned patience; /* optional: in seconds */

    long status;       /* 0 when nothing answered */
    bool is_connected; /* even if it did not answer */
    byte_buffer reply; /* the caller's to free; NUL-terminated after a success */
} service_call;

/* Fails unless the status is 200. */
MUST_CHECK int service_ask(service_call *call, error_report *error);

/* Whether a token sent there is safe: by TLS, on this host, or at a container agent's address. */
bool service_is_private(const char *url);
/* Keeps a request that is private without TLS from any proxy, which would read it. */
MUST_CHECK int service_avoid_proxy(void *easy, const char *url, error_report *error);

/* Appends a field to a form or a query, unless its value is NULL. */
MUST_CHECK int form_add(byte_buffer *form, const char *name, const char *value,
                        error_report *error);

#endif
