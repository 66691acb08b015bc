#include "storage/kv/cloud/s3/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_KEY = 1024 /* in a bucket, with the store's prefix */
};

static void start(kv_store *store, kv_request *request)
{
    if (request->operation == KV_LIST || request->operation == KV_LIST_ALL)
        s3_list((s3_store *)store, request);
    else
        cloud_start(store, request);
}

static kv_capabilities capabilities(const kv_store *store)
{
    const char *prefix = ((const s3_store *)store)->prefix;
    return cloud_capabilities(true, LONGEST_KEY - strnlen(prefix, LONGEST_KEY));
}

static void destroy(kv_store *base)
{
    s3_store *store = (s3_store *)base;
    if (store->cloud.twin)
        cloud_end_lease(&store->cloud);
    free(store->cloud.twin);
    aws_settings_free(&store->aws);
    free(store->bucket);
    free(store->prefix);
    free(store);
}

static const kv_backend backend = {
    .capabilities = capabilities,
    .identity = cloud_identity,
    .start = start,
    .destroy = destroy,
    .delete_prefix = s3_delete_prefix,
    .delete_keys = s3_delete_keys,
    .copy_keys = s3_copy_keys,
    .move_prefix = s3_move_prefix,
    .claim = cloud_claim,
    .unclaim = cloud_unclaim,
    .confirm_claims = cloud_confirm_claims,
    .flush = cloud_flush,
    .list_leftovers = cloud_list_leftovers,
};

static const http_provider provider = {
    .address = s3_address,
    .prepare = s3_prepare,
    .classify = s3_classify,
    .renew = s3_renew,
    .add_condition = s3_add_condition,
    .largest_single_put = 64 << 20,
    .put_in_parts = s3_put_in_parts,
};

/* Google takes only its own HMAC keys. AWS's would be refused, even for public data, and a
 * session's token is not Google's to see. */
static bool are_foreign_keys(const credential_source *source)
{
    return source->kind == SOURCE_KEYS && !source->token && strncmp(source->key_id, "AKIA", 4) != 0;
}

static int load_settings(s3_store *store, bool anonymous, error_report *error)
{
    bool takes_any = store->dialect->takes_aws_credentials;
    credential_search search = takes_any ? SEARCH_ALL : SEARCH_KEYS;
    if (aws_settings_load(&store->aws, anonymous ? SEARCH_NOWHERE : search, error) < 0)
        return -1;
    store->is_signed = !anonymous && (takes_any || are_foreign_keys(store->aws.sources));
    (void)snprintf(store->region, sizeof store->region, "%s",
                   store->aws.region ? store->aws.region : "us-east-1");
    return 0;
}

/* The twin borrows the store's strings. */
static int make_twin(s3_store *store, error_report *error)
{
    lease_init(&store->cloud.lease);
    s3_store *twin = malloc(sizeof *twin);
    if (!twin)
        return error_no_memory(error);
    *twin = *store;
    store->cloud.twin = &twin->cloud.http.base;
    store->cloud.twin->is_writable = true;
    return 0;
}

static kv_store *open_bucket(const s3_dialect *dialect, const char *url,
                             const kv_settings *settings, error_report *error)
{
    s3_store *store = calloc(1, sizeof *store);
    if (!store) {
        error_no_memory(error);
        return NULL;
    }
    store->dialect = dialect;
    store->cloud.http =
        (http_store){.base.backend = &backend, .provider = &provider, .settings = &store->aws.http};
    if (s3_parse_url(store, url, error) < 0 ||
        load_settings(store, settings->anonymous, error) < 0 || network_initialize(error) < 0 ||
        s3_identify(store, error) < 0 || make_twin(store, error) < 0) {
        free(store->cloud.http.base.location);
        destroy(&store->cloud.http.base);
        return NULL;
    }
    return &store->cloud.http.base;
}

kv_store *s3_open(const char *url, kv_mode mode, const kv_settings *settings, error_report *error)
{
    static const s3_dialect amazon = {"s3", .takes_aws_credentials = true,
                                      .deletes_in_batches = true};
    (void)mode;
    return open_bucket(&amazon, url, settings, error);
}

kv_store *s3_open_google(const char *url, kv_mode mode, const kv_settings *settings,
                         error_report *error)
{
    static const s3_dialect google = {"gs", .endpoint = "storage.googleapis.com"};
    (void)mode;
    return open_bucket(&google, url, settings, error);
}
