/* Stores in a bucket, by S3's protocol. */
#ifndef STORAGE_KV_CLOUD_S3_S3_H
#define STORAGE_KV_CLOUD_S3_S3_H

#include "storage/kv/cloud/bucket/bucket.h"

/* The kv_openers of s3://, and of gs:// through Google's S3-compatible API. */
MUST_CHECK kv_store *s3_open(const char *url, kv_mode mode, const kv_settings *settings,
                             error_report *error);
MUST_CHECK kv_store *s3_open_google(const char *url, kv_mode mode, const kv_settings *settings,
                                    error_report *error);

/* As cloud_read_refusal, and sets the call's `refusal`. True when a later try may succeed. */
bool s3_read_refusal(http_call *call, const char *secret, char code[REFUSAL_CODE_SIZE]);

/* Google's listings are the same. */
MUST_CHECK int s3_ask_for_page(http_call *call, const bucket_page *page);
MUST_CHECK int s3_read_page(bucket_page *page, byte_view reply, error_report *error);

#endif
