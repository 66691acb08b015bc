/* What the files of the S3 provider share. */
#ifndef STORAGE_KV_CLOUD_S3_INTERNAL_H
#define STORAGE_KV_CLOUD_S3_INTERNAL_H

#include "storage/kv/cloud/aws/settings.h"
#include "storage/kv/cloud/cloud.h"
#include "storage/kv/cloud/s3/s3.h"

/* How the services that speak the protocol differ. */
typedef struct s3_dialect {
    const char *scheme;
    const char *endpoint; /* the default, or NULL for Amazon's in the bucket's region */
    bool takes_aws_credentials;
    bool deletes_in_batches;
} s3_dialect;

typedef struct s3_store {
    cloud_store cloud;
    const s3_dialect *dialect;
    aws_settings aws;
    char *bucket;
    char *prefix; /* in the bucket, as given: "" or ending in '/' */
    bool is_signed;
    char region[REGION_SIZE]; /* a reply may correct it, so address.c has a lock for it */
} s3_store;

/* address.c */

/* Sets the location, the bucket and the prefix. */
MUST_CHECK int s3_parse_url(s3_store *store, const char *url, error_report *error);
MUST_CHECK int s3_identify(s3_store *store, error_report *error);
MUST_CHECK int s3_address(http_call *call);
void s3_set_region(s3_store *store, const char region[REGION_SIZE]);

/* The provider's other functions: request.c, reply.c and multipart.c. */

MUST_CHECK http_readiness s3_prepare(http_call *call);
MUST_CHECK int s3_renew(http_store *store, error_report *error);
MUST_CHECK int s3_add_condition(http_call *call, const kv_request *request);
http_outcome s3_classify(http_call *call);
MUST_CHECK int s3_put_in_parts(http_store *store, const kv_request *request,
                               void (*done)(http_call *), void *context, error_report *error);

/* list.c */

void s3_list(s3_store *store, kv_request *request);

/* bulk.c */

MUST_CHECK int s3_delete_keys(kv_store *store, const char *const *keys, size_t count,
                              error_report *error);
MUST_CHECK int s3_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int s3_copy_keys(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                            error_report *error);
MUST_CHECK int s3_move_prefix(kv_store *store, const char *from, const char *to,
                              const char *const *metadata_names, error_report *error);

#endif
