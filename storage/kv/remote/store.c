#include "storage/kv/remote/remote.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEFAULT_CONNECTIONS = 64
};

static void remote_start(kv_store *base, kv_request *request)
{
    remote_store *store = (remote_store *)base;
    switch (request->operation) {
    case KV_PUT:
        remote_put(store, request, kv_finish);
        break;
    case KV_UPDATE:
        remote_update(store, request);
        break;
    case KV_DELETE:
        remote_delete(store, request, kv_finish);
        break;
    case KV_LIST:
    case KV_LIST_ALL:
        remote_list(store, request);
        break;
    default:
        remote_get(store, request, 0, kv_finish);
    }
}

static void remote_close(kv_store *base)
{
    remote_store *store = (remote_store *)base;
    aws_settings_free(&store->aws);
    free(store->bucket);
    free(store->prefix);
    free(store->query);
    free(store);
}

static const kv_backend remote_backend = {
    .start = remote_start,
    .close = remote_close,
    .delete_prefix = remote_delete_prefix,
    .delete_keys = remote_delete_keys,
    .move_prefix = remote_move_prefix,
};

/* Google takes only its own HMAC keys. AWS's would be refused, even for public data, and a
 * session's token is not Google's to see. */
static bool suits_google(const credential_source *source)
{
    return source->kind == SOURCE_KEYS && !source->token && strncmp(source->key_id, "AKIA", 4) != 0;
}

static int configure_bucket(remote_store *store, error_report *error)
{
    store->base.can_list = true;
    store->is_signed = !store->base.settings.anonymous;
    credential_search search = store->is_google ? SEARCH_KEYS : SEARCH_ALL;
    if (aws_settings_load(&store->aws, store->is_signed ? search : SEARCH_NOWHERE, error) < 0)
        return -1;
    if (store->is_google && !suits_google(store->aws.sources))
        store->is_signed = false;
    (void)snprintf(store->region, sizeof store->region, "%s",
                   store->aws.region ? store->aws.region : "us-east-1");
    return 0;
}

static int configure_http(remote_store *store, error_report *error)
{
    if (store->base.settings.writable)
        return error_set(error, ERROR_READ_ONLY,
                         "cannot write to %s: a store on plain HTTP is read-only; name a bucket "
                         "as s3://, with AWS_ENDPOINT_URL",
                         store->base.location);
    return aws_settings_load_general(&store->aws, error);
}

int remote_open(const char *url, const kv_settings *settings, kv_store **opened,
                error_report *error)
{
    remote_store *store = calloc(1, sizeof *store);
    if (!store)
        return error_no_memory(error);
    store->base = (kv_store){.backend = &remote_backend, .settings = *settings};
    if (settings->connections == 0)
        store->base.settings.connections = DEFAULT_CONNECTIONS;
    if (address_parse(store, url, error) < 0 ||
        (store->bucket ? configure_bucket(store, error) : configure_http(store, error)) < 0 ||
        network_initialize(error) < 0) {
        kv_close(&store->base);
        return -1;
    }
    *opened = &store->base;
    return 0;
}
