#include "storage/kv/cloud/bucket/internal.h"

#include <stdlib.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

enum {
    LONGEST_KEY = 1024 /* in a bucket, with the store's prefix */
};

static void start(kv_store *store, kv_request *request)
{
    if (request->operation == KV_LIST || request->operation == KV_LIST_ALL)
        bucket_list((bucket_store *)store, request);
    else
        cloud_start(store, request);
}

static kv_capabilities capabilities(const kv_store *store)
{
    const char *prefix = ((const bucket_store *)store)->prefix;
    return cloud_capabilities(true, LONGEST_KEY - strnlen(prefix, LONGEST_KEY));
}

static void destroy(kv_store *base)
{
    bucket_store *store = (bucket_store *)base;
    if (store->cloud.twin)
        cloud_end_lease(&store->cloud);
    free(store->cloud.twin);
    provider_of(store)->release(store);
    free(store->name);
    free(store->prefix);
    free(store);
}

static const kv_backend backend = {
    .capabilities = capabilities,
    .identity = cloud_identity,
    .start = start,
    .destroy = destroy,
    .delete_prefix = bucket_delete_prefix,
    .delete_keys = bucket_delete_keys,
    .copy_keys = bucket_copy_keys,
    .move_prefix = bucket_move_prefix,
    .claim = cloud_claim,
    .unclaim = cloud_unclaim,
    .confirm_claims = cloud_confirm_claims,
    .flush = cloud_flush,
    .list_leftovers = cloud_list_leftovers,
};

static bool is_name(const char *text, size_t length, const char *marks)
{
    for (size_t i = 0; i < length; i++)
        if (!strchr(NAME_LETTERS, text[i]) && !strchr(marks, text[i]))
            return false;
    return strspn(text, ".") < length;
}

static int parse_url(bucket_store *store, const char *url, error_report *error)
{
    const char *rest = strstr(url, "://") + strlen("://");
    size_t length = strcspn(rest, "/");
    if (!is_name(rest, length, provider_of(store)->name_marks))
        return error_set(error, ERROR_INVALID, "the URL does not begin with a bucket's name");
    byte_buffer prefix = {0};
    int status = url_tidy_path(rest + length, strlen(rest + length), &prefix, error);
    store->prefix = (char *)prefix.data;
    if (status < 0 || !(store->name = text_format(error, "%.*s", (int)length, rest)))
        return -1;
    store->cloud.http.base.location =
        text_format(error, "%s://%s%s%.*s", store->scheme, store->name, prefix.size ? "/" : "",
                    prefix.size ? (int)prefix.size - 1 : 0, store->prefix);
    return store->cloud.http.base.location ? 0 : -1;
}

/* The twin borrows the store's strings. */
static int make_twin(bucket_store *store, error_report *error)
{
    size_t size = provider_of(store)->store_size;
    lease_init(&store->cloud.lease);
    kv_store *twin = malloc(size);
    if (!twin)
        return error_no_memory(error);
    memcpy(twin, store, size);
    twin->is_writable = true;
    store->cloud.twin = twin;
    return 0;
}

kv_store *bucket_open(const bucket_provider *provider, bucket_configurer configure,
                      const char *scheme, const char *url, const kv_settings *settings,
                      error_report *error)
{
    bucket_store *store = calloc(1, provider->store_size);
    if (!store) {
        error_no_memory(error);
        return NULL;
    }
    store->scheme = scheme;
    store->cloud.http = (http_store){.base.backend = &backend, .provider = &provider->http};
    if (parse_url(store, url, error) < 0 || network_initialize(error) < 0 ||
        configure(store, settings, error) < 0 || make_twin(store, error) < 0) {
        free(store->cloud.http.base.location);
        destroy(&store->cloud.http.base);
        return NULL;
    }
    return &store->cloud.http.base;
}

int bucket_address(http_call *call)
{
    const bucket_store *store = (const bucket_store *)call->store;
    byte_buffer *url = &call->attempt->url;
    error_report *error = &call->error;
    if (call->key && (url_escape(url, store->prefix, true, error) < 0 ||
                      url_escape(url, call->key, true, error) < 0))
        return -1;
    if (call->key && !*call->key)
        url->data[--url->size] = '\0'; /* the prefix's slash */
    return call->query.size > 0 ? buffer_printf(url, error, "?%s", (char *)call->query.data) : 0;
}
