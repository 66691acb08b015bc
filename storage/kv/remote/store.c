#include "storage/kv/remote/remote.h"

#include <openssl/evp.h>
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

static kv_capabilities remote_capabilities(const kv_store *base)
{
    const remote_store *store = (const remote_store *)base;
    size_t used = strnlen(store->prefix, 1024);
    return (kv_capabilities){.is_asynchronous = true,
                             .has_latency = true,
                             .can_list = store->bucket != NULL,
                             .stops_early_at_exit = true,
                             .longest_key = store->bucket ? 1024 - used : SIZE_MAX};
}

static kv_identity remote_identity(const kv_store *store)
{
    return ((const remote_store *)store)->identity;
}

/* A bucket keeps its identity when its region is corrected. */
static int identify(remote_store *store, error_report *error)
{
    byte_buffer url = {0};
    int status = address_build(store, "us-east-1", "", NULL, &url, error);
    if (status == 0 &&
        !EVP_Digest(url.data, url.size, (uint8_t *)&store->identity, NULL, EVP_sha256(), NULL))
        status = error_set(error, ERROR_IO, "OpenSSL failed to compute SHA-256");
    buffer_free(&url);
    return status;
}

static const kv_backend remote_backend = {
    .capabilities = remote_capabilities,
    .identity = remote_identity,
    .start = remote_start,
    .destroy = remote_close,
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
        network_initialize(error) < 0 || identify(store, error) < 0) {
        kv_close(&store->base);
        return -1;
    }
    *opened = &store->base;
    return 0;
}
