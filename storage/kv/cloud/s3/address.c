/* A bucket's URLs. */
#include "common/encoding.h"
#include "common/runtime.h"
#include "storage/kv/cloud/s3/internal.h"

#include <stdlib.h>
#include <string.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static pthread_mutex_t region_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &region_lock)

void s3_set_region(s3_store *store, const char region[REGION_SIZE])
{
    pthread_mutex_lock(&region_lock);
    memcpy(store->region, region, REGION_SIZE);
    pthread_mutex_unlock(&region_lock);
}

static bool names_bucket_in_host(const s3_store *store)
{
    const char *style = store->aws.addressing_style;
    if (style && ascii_casecmp(style, "auto") != 0)
        return ascii_casecmp(style, "virtual") == 0;
    /* A name with dots would not match the server's certificate. */
    return !store->aws.endpoint && !store->dialect->endpoint &&
           !store->bucket.name[strspn(store->bucket.name, HOST_LETTERS)];
}

/* `endpoint` may lack a scheme, and may end in slashes. */
static int append_bucket(const char *endpoint, const char *bucket, bool in_host, byte_buffer *url,
                         error_report *error)
{
    const char *separator = strstr(endpoint, "://");
    const char *host = separator ? separator + 3 : endpoint;
    int length = (int)strlen(host);
    while (length > 0 && host[length - 1] == '/')
        length--;
    if (buffer_printf(url, error, "%.*s://", separator ? (int)(separator - endpoint) : 5,
                      separator ? endpoint : "https") < 0)
        return -1;
    if (in_host)
        return buffer_printf(url, error, "%s.%.*s/", bucket, length, host);
    return buffer_printf(url, error, "%.*s/%s/", length, host, bucket);
}

static const char *endpoint_or(const s3_store *store, const char *amazon)
{
    if (store->aws.endpoint)
        return store->aws.endpoint;
    return store->dialect->endpoint ? store->dialect->endpoint : amazon;
}

/* Neither the region nor the style of address tells one bucket from another. */
int s3_identify(s3_store *store, error_report *error)
{
    byte_buffer text = {0};
    const char *endpoint = endpoint_or(store, aws_domain(store->region));
    if (append_bucket(endpoint, store->bucket.name, false, &text, error) < 0 ||
        buffer_printf(&text, error, "%s", store->bucket.prefix) < 0)
        buffer_free(&text);
    return cloud_identify(&store->bucket.cloud.http, (char *)text.data, error);
}

int s3_address(http_call *call)
{
    const s3_store *store = (const s3_store *)call->store;
    char *region = call->attempt->region, amazon[128];
    byte_buffer *url = &call->attempt->url;
    error_report *error = &call->error;
    pthread_mutex_lock(&region_lock);
    memcpy(region, store->region, REGION_SIZE);
    pthread_mutex_unlock(&region_lock);
    (void)snprintf(amazon, sizeof amazon, "s3.%s.%s", region, aws_domain(region));
    const char *endpoint = endpoint_or(store, amazon);
    if (append_bucket(endpoint, store->bucket.name, names_bucket_in_host(store), url, error) < 0)
        return -1;
    return bucket_address(call);
}
