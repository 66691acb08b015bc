/* What the files of the S3 provider share. */
#ifndef STORAGE_KV_CLOUD_S3_INTERNAL_H
#define STORAGE_KV_CLOUD_S3_INTERNAL_H

#include "storage/kv/cloud/aws/credentials.h"
#include "storage/kv/cloud/s3/s3.h"

/* How the services that speak the protocol differ. */
typedef struct s3_dialect {
    const char *endpoint; /* the default, or NULL for Amazon's in the bucket's region */
    bool takes_aws_credentials;
    bool deletes_in_batches;
} s3_dialect;

typedef struct s3_store {
    bucket_store bucket;
    const s3_dialect *dialect;
    aws_settings aws;
    credential_supply supply;
    bool is_signed;
    atomic_bool needs_checksums; /* on each put, as a bucket with Object Lock does */
    char region[REGION_SIZE];    /* a reply may correct it, so address.c has a lock for it */
} s3_store;

/* address.c */

MUST_CHECK int s3_identify(s3_store *store, error_report *error);
MUST_CHECK int s3_address(http_call *call);
void s3_set_region(s3_store *store, const char region[REGION_SIZE]);

/* The provider's other functions: request.c and reply.c. */

#define CHECKSUM_HEADER "Content-MD5"

bool s3_sends_body(const http_call *call);
MUST_CHECK http_readiness s3_prepare(http_call *call);
MUST_CHECK int s3_renew(http_store *store, error_report *error);
http_outcome s3_classify(http_call *call);

/* multipart.c */

MUST_CHECK int s3_begin_upload(http_call *call, const bucket_upload *upload);
bool s3_read_upload_id(byte_view reply, char *id, size_t size);
MUST_CHECK int s3_send_part(http_call *call, const bucket_upload *upload, size_t index);
MUST_CHECK int s3_complete_upload(http_call *call, const bucket_upload *upload, byte_buffer *body);
MUST_CHECK int s3_abort_upload(http_call *call, const bucket_upload *upload);

/* bulk.c */

size_t s3_count_deletable(const bucket_store *store, bucket_names names);
MUST_CHECK int s3_delete_together(http_call *call, bucket_names names, byte_buffer *body);
MUST_CHECK int s3_name_source(http_call *call, const char *path);

#endif
