#include "storage/kv/cloud/web/web.h"

#include "common/encoding.h"
#include "storage/kv/cloud/aws/settings.h"
#include "storage/kv/cloud/cloud.h"
#include "storage/kv/cloud/s3/s3.h"

#include <stdlib.h>
#include <string.h>

typedef struct web_store {
    cloud_store cloud;
    aws_settings aws;  /* the variables for certificates and retries are AWS's here too */
    char *base;        /* the URL, escaped, with its password, and ending in '/' */
    byte_buffer query; /* sent with every request, and never shown */
} web_store;

/* A URL may be typed with spaces and accents, or pasted with escapes, which are kept. curl_url
 * does one or the other: it cannot tell the '%' of "100%.zarr" from that of an escape. */
static int escape_typed(const char *text, size_t size, byte_buffer *escaped, error_report *error)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char letter = (unsigned char)text[i];
        bool is_stray_percent = letter == '%' && strspn(text + i + 1, "0123456789abcdefABCDEF") < 2;
        bool is_plain = letter > ' ' && letter <= '~' && !is_stray_percent;
        if (buffer_printf(escaped, error, is_plain ? "%c" : "%%%02X", letter) < 0)
            return -1;
    }
    return buffer_append(escaped, "", 0, error);
}

static int parse_url(web_store *store, const char *url, error_report *error)
{
    const char *authority = strstr(url, "://") + 3;
    const char *path = authority + strcspn(authority, "/?#");
    const char *query = path + strcspn(path, "?#");
    const char *scheme = ascii_ncasecmp(url, "https", 5) == 0 ? "https" : "http";
    byte_buffer names = {0}, escaped = {0};
    char origin[ORIGIN_SIZE];
    if (path == authority)
        return error_set(error, ERROR_INVALID, "the URL names no host");

    if (url_tidy_path(path, (size_t)(query - path), &names, error) < 0 ||
        escape_typed((char *)names.data, names.size, &escaped, error) < 0 ||
        (*query == '?' &&
         escape_typed(query + 1, strcspn(query + 1, "#"), &store->query, error) < 0) ||
        !(store->base = text_format(error, "%s://%.*s/%s", scheme, (int)(path - authority),
                                    authority, (char *)escaped.data)))
        goto done;
    store->cloud.http.base.location =
        text_format(error, "%s%s%.*s", url_origin(store->base, origin), names.size ? "/" : "",
                    names.size ? (int)escaped.size - 1 : 0, (char *)escaped.data);
done:
    buffer_free(&names);
    buffer_free(&escaped);
    return store->cloud.http.base.location ? 0 : -1;
}

static int address(http_call *call)
{
    const web_store *store = (const web_store *)call->store;
    const char *query = (const char *)store->query.data;
    byte_buffer *url = &call->attempt->url;
    int length = (int)strlen(store->base) - !*call->key;
    if (buffer_printf(url, &call->error, "%.*s", length, store->base) < 0 ||
        url_escape(url, call->key, true, &call->error) < 0)
        return -1;
    return query ? buffer_printf(url, &call->error, "?%s", query) : 0;
}

static http_readiness prepare(http_call *call)
{
    const web_store *store = (const web_store *)call->store;
    const char *redirects = strncmp(store->base, "https", 5) == 0 ? "https" : "http,https";
    CURL *easy = call->attempt->easy;
    if (curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L) ||
        curl_easy_setopt(easy, CURLOPT_MAXREDIRS, 8L) ||
        curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, redirects) ||
        curl_easy_setopt(easy, CURLOPT_ACCEPT_ENCODING, "identity"))
        return error_set(&call->error, ERROR_IO, "libcurl refused an option");
    return HTTP_READY;
}

/* Many a web server is a public bucket, so S3's error documents are understood. */
static http_outcome classify(http_call *call)
{
    const web_store *store = (const web_store *)call->store;
    char code[REFUSAL_CODE_SIZE];
    cloud_note_reply(call);
    if (call->status / 100 == 2)
        return HTTP_ACCEPTED;
    /* Any part of a query may be secret, and every message contains "". */
    bool is_transient = s3_read_refusal(call, store->query.data ? "" : NULL, code);
    if (call->status == 404 && strcmp(code, "NoSuchBucket") != 0)
        call->refusal = REFUSED_ABSENT;
    return is_transient ? HTTP_RETRY : HTTP_FINAL;
}

static void start(kv_store *store, kv_request *request)
{
    if (request->operation != KV_LIST && request->operation != KV_LIST_ALL)
        cloud_start(store, request);
    else
        kv_finish(store, request,
                  error_set(&request->error, ERROR_UNSUPPORTED,
                            "plain HTTP has no way to list: open nodes by name, or give the store "
                            "consolidated metadata"));
}

static kv_capabilities capabilities(const kv_store *store)
{
    (void)store;
    return cloud_capabilities(false, SIZE_MAX);
}

static void destroy(kv_store *base)
{
    web_store *store = (web_store *)base;
    aws_settings_free(&store->aws);
    free(store->base);
    buffer_free(&store->query);
    free(store);
}

static int configure(web_store *store, const char *url, kv_mode mode, error_report *error)
{
    if (parse_url(store, url, error) < 0)
        return -1;
    const char *location = store->cloud.http.base.location,
               *query = (const char *)store->query.data;
    if (mode != KV_READ)
        return error_set(error, ERROR_READ_ONLY,
                         "cannot write to %s: a store on plain HTTP is read-only; name a bucket "
                         "as s3://, with AWS_ENDPOINT_URL",
                         location);
    if (aws_settings_load_general(&store->aws, error) < 0 || network_initialize(error) < 0)
        return -1;
    return cloud_identify(&store->cloud.http,
                          text_format(error, "%s?%s", location, query ? query : ""), error);
}

kv_store *web_open(const char *url, kv_mode mode, const kv_settings *settings, error_report *error)
{
    static const kv_backend backend = {.capabilities = capabilities,
                                       .identity = cloud_identity,
                                       .start = start,
                                       .destroy = destroy};
    static const http_provider provider = {
        .address = address, .prepare = prepare, .classify = classify, .is_any_server = true};
    (void)settings;
    web_store *store = calloc(1, sizeof *store);
    if (!store) {
        error_no_memory(error);
        return NULL;
    }
    store->cloud.http =
        (http_store){.base.backend = &backend, .provider = &provider, .settings = &store->aws.http};
    if (configure(store, url, mode, error) == 0)
        return &store->cloud.http.base;
    free(store->cloud.http.base.location);
    destroy(&store->cloud.http.base);
    return NULL;
}
