#include "storage/kv/cloud/s3/internal.h"

#include <string.h>

static void release(bucket_store *store)
{
    aws_settings_free(&((s3_store *)store)->aws);
}

static const bucket_provider provider = {
    .http = {.address = s3_address,
             .prepare = s3_prepare,
             .classify = s3_classify,
             .renew = s3_renew,
             .add_condition = cloud_add_etag_condition,
             .largest_single_put = 64 << 20,
             .put_in_parts = bucket_put_in_parts},
    .name_marks = "._",
    .store_size = sizeof(s3_store),
    .release = release,
    .ask_for_page = s3_ask_for_page,
    .read_page = s3_read_page,
    .name_source = s3_name_source,
    .count_deletable = s3_count_deletable,
    .delete_together = s3_delete_together,
    .begin_upload = s3_begin_upload,
    .read_upload_id = s3_read_upload_id,
    .send_part = s3_send_part,
    .complete_upload = s3_complete_upload,
    .abort_upload = s3_abort_upload,
};

/* Google takes only its own HMAC keys. AWS's would be refused, even for public data, and a
 * session's token is not Google's to see. */
static bool are_foreign_keys(const credential_source *source)
{
    return source->kind == SOURCE_KEYS && !source->token && strncmp(source->key_id, "AKIA", 4) != 0;
}

static int configure(s3_store *store, const s3_dialect *dialect, bool anonymous,
                     error_report *error)
{
    bool takes_any = dialect->takes_aws_credentials;
    credential_search search = takes_any ? SEARCH_ALL : SEARCH_KEYS;
    store->dialect = dialect;
    store->bucket.cloud.http.settings = &store->aws.http;
    if (aws_settings_load(&store->aws, anonymous ? SEARCH_NOWHERE : search, error) < 0)
        return -1;
    store->supply = aws_supply(&store->aws);
    store->is_signed = !anonymous && (takes_any || are_foreign_keys(store->aws.sources));
    (void)snprintf(store->region, sizeof store->region, "%s",
                   store->aws.region ? store->aws.region : "us-east-1");
    return s3_identify(store, error);
}

static int configure_amazon(bucket_store *store, const kv_settings *settings, error_report *error)
{
    static const s3_dialect amazon = {.takes_aws_credentials = true, .deletes_in_batches = true};
    return configure((s3_store *)store, &amazon, settings->anonymous, error);
}

static int configure_google(bucket_store *store, const kv_settings *settings, error_report *error)
{
    static const s3_dialect google = {.endpoint = "storage.googleapis.com"};
    return configure((s3_store *)store, &google, settings->anonymous, error);
}

kv_store *s3_open(const char *url, kv_mode mode, const kv_settings *settings, error_report *error)
{
    (void)mode;
    return bucket_open(&provider, configure_amazon, "s3", url, settings, error);
}

kv_store *s3_open_google(const char *url, kv_mode mode, const kv_settings *settings,
                         error_report *error)
{
    (void)mode;
    return bucket_open(&provider, configure_google, "gs", url, settings, error);
}
