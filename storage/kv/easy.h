/* What every use of libcurl here has in common. */
#ifndef STORAGE_KV_EASY_H
#define STORAGE_KV_EASY_H

#include "storage/kv/aws/credentials.h"

/* These macros check each option's type, and make a short function look endless to a linter. */
#ifdef __clang_analyzer__
#define CURL_DISABLE_TYPECHECK
#endif
#include <curl/curl.h>

enum {
    ORIGIN_SIZE = 320
};

/* Verified TLS, HTTP and HTTPS alone, no signals, and no socket left to a program that is run. */
MUST_CHECK int easy_configure(CURL *easy, const char *url, const char *ca_bundle,
                              error_report *error);
MUST_CHECK int easy_sign(CURL *easy, struct curl_slist **headers, const aws_credentials *signer,
                         const char *region, const char *service, error_report *error);
/* Refuses a line break, so that no value can add a header of its own. */
MUST_CHECK int header_add(struct curl_slist **headers, error_report *error, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Appends text escaped as signatures spell it, so that libcurl has nothing left to normalise. */
MUST_CHECK int url_escape(byte_buffer *url, const char *text, bool keep_slashes,
                          error_report *error);
/* The scheme, host and port, which are safe to show. Gives `origin`. */
const char *url_origin(const char *url, char origin[ORIGIN_SIZE]);

#endif
