#include "storage/kv/cloud/web/web.h"

#include "common/encoding.h"
#include "storage/kv/cloud/cloud.h"
#include "storage/kv/cloud/s3/s3.h"
#include "storage/kv/cloud/web/login.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct web_store {
    cloud_store cloud;
    http_settings settings;
    text_pool pool;
    web_login login;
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

static const char *path_of(const char *url)
{
    const char *authority = strstr(url, "://") + strlen("://");
    return authority + strcspn(authority, "/?#");
}

/* The password in the store's URL comes along only on the way back to the same origin. */
static int address_redirect(const web_store *store, http_call *call)
{
    char ours[ORIGIN_SIZE], theirs[ORIGIN_SIZE];
    bool is_back = strcmp(url_origin(store->base, ours), url_origin(call->redirect, theirs)) == 0 &&
                   strlen(ours) < ORIGIN_SIZE - 1;
    return buffer_printf(&call->attempt->url, &call->error, "%.*s%s",
                         is_back ? (int)(path_of(store->base) - store->base) : 0, store->base,
                         is_back ? path_of(call->redirect) : call->redirect);
}

static int address(http_call *call)
{
    const web_store *store = (const web_store *)call->store;
    if (call->redirect)
        return address_redirect(store, call);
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
    if (curl_easy_setopt(call->attempt->easy, CURLOPT_ACCEPT_ENCODING, "identity"))
        return error_set(&call->error, ERROR_IO, "libcurl refused an option");
    return login_prepare(&((web_store *)call->store)->login, call);
}

/* Not by libcurl, since each host gets its own secrets. */
static http_outcome follow(const web_store *store, http_call *call, const char *target)
{
    char from[ORIGIN_SIZE], to[ORIGIN_SIZE];
    bool is_plain = ascii_ncasecmp(target, "http://", strlen("http://")) == 0;
    if (is_plain ? strncmp(store->base, "https", strlen("https")) == 0
                 : ascii_ncasecmp(target, "https://", strlen("https://")) != 0) {
        error_format(
            &call->error, ERROR_IO,
            "%s redirects to %s, which is not https (open that URL itself, if you trust it)",
            call_origin(call, from), url_origin(target, to));
        return HTTP_FINAL;
    }
    byte_buffer escaped = {0};
    int status = escape_typed(target, strlen(target), &escaped, &call->error);
    free(call->redirect);
    call->redirect = (char *)escaped.data;
    return status < 0 ? HTTP_FINAL : HTTP_REDIRECTED;
}

static bool was_led_to_another_name(const http_call *call)
{
    if (!call->redirect)
        return false;
    const char *path = path_of(call->redirect);
    const char *name = kv_last_name(*call->key ? call->key : call->store->base.location);
    size_t size = strcspn(path, "?#"), length = strlen(name);
    return size <= length || path[size - length - 1] != '/' ||
           strncmp(path + size - length, name, length) != 0;
}

/* A login form comes with the status 200. A server may call any file text/html, but then under the
 * file's own name. */
static bool is_web_page(const http_call *call)
{
    const char *type = call_header(call, "Content-Type");
    return type && ascii_ncasecmp(type, "text/html", strlen("text/html")) == 0 &&
           was_led_to_another_name(call);
}

/* What a login host refuses, or does not find, is not the chunk. */
static bool has_strayed(const web_store *store, const http_call *call)
{
    char ours[ORIGIN_SIZE], theirs[ORIGIN_SIZE];
    return call->get->is_chunk && was_led_to_another_name(call) &&
           strcmp(url_origin(store->base, ours), call_origin(call, theirs)) != 0;
}

/* Many a web server is a public bucket, so S3's error documents are understood. */
static http_outcome classify_refusal(const web_store *store, http_call *call)
{
    char code[REFUSAL_CODE_SIZE];
    /* Any part of a query may be secret, and every message contains "". */
    bool has_secret = store->query.data || call->redirect || strchr(store->base, '@') ||
                      login_was_used(&store->login, call);
    bool is_transient = s3_read_refusal(call, has_secret ? "" : NULL, code);
    if (call->status == 404 && strcmp(code, "NoSuchBucket") != 0)
        call->refusal = REFUSED_ABSENT;
    if (has_strayed(store, call)) {
        call->refusal = REFUSED_OTHERWISE;
        error_prepend(&call->error, "after a redirect");
    }
    if (call->status == 401 || call->status == 403)
        error_advise(&call->error, login_advice(&store->login, call));
    else if (!is_transient)
        error_advise(&call->error, "check the URL");
    /* This says nothing of one key. Trying others with a wrong password could lock the account. */
    if (call->status == 401)
        call->error.system_code = EPERM;
    return is_transient ? HTTP_RETRY : HTTP_FINAL;
}

static http_outcome classify(http_call *call)
{
    web_store *store = (web_store *)call->store;
    char *target = NULL, origin[ORIGIN_SIZE];
    if (call->status / 100 == 3)
        curl_easy_getinfo(call->attempt->easy, CURLINFO_REDIRECT_URL, &target);
    if (login_note_reply(&store->login, call, !target) < 0)
        return HTTP_FINAL;
    if (target)
        return follow(store, call, target);
    cloud_note_reply(call);
    if (call->status / 100 != 2)
        return classify_refusal(store, call);
    if (!is_web_page(call))
        return HTTP_ACCEPTED;
    error_format(&call->error, ERROR_IO, "a redirect led to a web page at %s (%s)",
                 call_origin(call, origin), login_advice(&store->login, call));
    return HTTP_FINAL;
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
    pool_free(&store->pool);
    login_free(&store->login);
    free(store->base);
    buffer_free(&store->query);
    free(store);
}

static int configure(web_store *store, const char *url, kv_mode mode, bool is_anonymous,
                     error_report *error)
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
    if (transport_settings_load(&store->settings, &store->pool, (transport_profile){0}, error) <
            0 ||
        (!is_anonymous && login_load(&store->login, error) < 0) || network_initialize(error) < 0)
        return -1;
    if (store->pool.exhausted)
        return error_no_memory(error);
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
    web_store *store = calloc(1, sizeof *store);
    if (!store) {
        error_no_memory(error);
        return NULL;
    }
    store->cloud.http =
        (http_store){.base.backend = &backend, .provider = &provider, .settings = &store->settings};
    if (configure(store, url, mode, settings->anonymous, error) == 0)
        return &store->cloud.http.base;
    free(store->cloud.http.base.location);
    destroy(&store->cloud.http.base);
    return NULL;
}
