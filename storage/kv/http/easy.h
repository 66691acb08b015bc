/* What every use of libcurl here has in common. */
#ifndef STORAGE_KV_HTTP_EASY_H
#define STORAGE_KV_HTTP_EASY_H

#include "common/buffer.h"

#include <stdbool.h>

/* These macros check each option's type, and make a short function look endless to a linter. */
#ifdef __clang_analyzer__
#define CURL_DISABLE_TYPECHECK
#endif
#include <curl/curl.h>

/* Verified TLS, HTTP and HTTPS alone, no signals, and no socket left to a program that is run. */
MUST_CHECK int easy_configure(CURL *easy, const char *url, const char *ca_bundle,
                              error_report *error);
/* What easy_configure has libcurl do with a new socket. */
int easy_prepare_socket(void *context, curl_socket_t socket, curlsocktype purpose);
/* Whether a transfer that never connected failed for want of a file descriptor. If so, it fills
 * the report. */
bool easy_lacked_descriptors(CURL *easy, CURLcode result, error_report *error);
/* Refuses a line break, so that no value can add a header of its own. */
MUST_CHECK int header_add(struct curl_slist **headers, error_report *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
