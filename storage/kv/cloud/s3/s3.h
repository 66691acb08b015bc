/* Stores in a bucket, by S3's protocol. */
#ifndef STORAGE_KV_CLOUD_S3_S3_H
#define STORAGE_KV_CLOUD_S3_S3_H

#include "storage/kv/http/http.h"

/* The kv_openers of s3://, and of gs:// through Google's S3-compatible API. */
MUST_CHECK kv_store *s3_open(const char *url, kv_mode mode, const kv_settings *settings,
                             error_report *error);
MUST_CHECK kv_store *s3_open_google(const char *url, kv_mode mode, const kv_settings *settings,
                                    error_report *error);

enum {
    S3_CODE_SIZE = 64
};

/* Sets the call's error from a refusal, which may be an S3 error document, and gives the code in
 * that. The server's message is left out if it contains `secret`, which may be NULL. True when a
 * later try may succeed. */
bool s3_read_refusal(http_call *call, const char *secret, char code[S3_CODE_SIZE]);

#endif
