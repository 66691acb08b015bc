/* Addressing and signing a request. */
#include "common/encoding.h"
#include "storage/kv/cloud/azure/internal.h"
#include "storage/kv/cloud/xml.h"

#include <inttypes.h>
#include <openssl/hmac.h>
#include <string.h>

#define API_VERSION "2021-12-02"

/* Azure would store such a name as another, which may be in use: it turns a backslash into a slash,
 * and drops the dots that end a part. */
static bool is_kept_as_it_is(const char *name)
{
    const char *dot = strrchr(name, '.');
    return xml_can_hold(name) && !strchr(name, '\\') && !strstr(name, "./") && !(dot && !dot[1]);
}

int azure_address(http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    byte_buffer *url = &call->attempt->url;
    if (!is_kept_as_it_is(store->bucket.prefix) || (call->key && !is_kept_as_it_is(call->key)))
        return error_set(&call->error, ERROR_INVALID,
                         "Azure cannot hold a name that ends in a dot, or has a backslash or a "
                         "control character: choose another");
    if (buffer_printf(url, &call->error, "%s%s", store->container_url, call->key ? "/" : "") < 0 ||
        bucket_address(call) < 0)
        return -1;
    if (!store->sas)
        return 0;
    return buffer_printf(url, &call->error, "%c%s", call->query.size ? '&' : '?', store->sas);
}

static int add_canonical_query(byte_buffer *text, const char *query, error_report *error)
{
    while (query && *query) {
        int name = (int)strcspn(query, "="), length = (int)strcspn(query, "&");
        /* libcurl takes a length of 0 for the whole string. */
        char *value = curl_easy_unescape(NULL, length > name + 1 ? query + name + 1 : "",
                                         length - name - 1, NULL);
        int status = value ? buffer_printf(text, error, "\n%.*s:%s", name, query, value)
                           : error_no_memory(error);
        curl_free(value);
        if (status < 0)
            return -1;
        query += length + (query[length] == '&');
    }
    return 0;
}

static int build_statement(const http_call *call, byte_buffer *text, error_report *error)
{
    static const char *const standard[] = {"Content-MD5",         "Content-Type", "Date",
                                           "If-Modified-Since",   "If-Match",     "If-None-Match",
                                           "If-Unmodified-Since", "Range"};
    /* Every one that is ever sent, in order. */
    static const char *const own[] = {"x-ms-blob-type", "x-ms-copy-source", "x-ms-date",
                                      "x-ms-version"};
    /* The encoding and the language are never sent, and a length of 0 is left out. */
    if (buffer_printf(text, error, "%s\n\n\n%.0" PRIu64 "\n", call->method, call->send_size) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(standard); i++)
        if (buffer_printf(text, error, "%s\n", either(cloud_header_sent(call, standard[i]), "")) <
            0)
            return -1;
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        const char *value = cloud_header_sent(call, own[i]);
        if (value && buffer_printf(text, error, "%s:%s\n", own[i], value) < 0)
            return -1;
    }
    const char *host = strstr((const char *)call->attempt->url.data, "://") + strlen("://");
    const char *path = strchr(host, '/');
    if (buffer_printf(text, error, "/%s%.*s", ((const azure_store *)call->store)->account,
                      (int)strcspn(path, "?"), path) < 0)
        return -1;
    return add_canonical_query(text, (const char *)call->query.data, error);
}

static int sign_with_key(http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    error_report *error = &call->error;
    byte_buffer statement = {0}, signature = {0};
    uint8_t digest[DIGEST_SIZE];
    int status = -1;
    if (build_statement(call, &statement, error) < 0)
        goto done;
    if (!HMAC(EVP_sha256(), store->key.data, (int)store->key.size, statement.data, statement.size,
              digest, NULL)) {
        error_format(error, ERROR_IO, "OpenSSL failed to compute a signature");
        goto done;
    }
    if (base64_encode((byte_view){digest, sizeof digest}, &signature, error) < 0)
        goto done;
    status = header_add(&call->attempt->headers, error, "Authorization: SharedKey %s:%s",
                        store->account, (char *)signature.data);
done:
    buffer_free(&statement);
    buffer_free(&signature);
    return status;
}

/* Not strftime, which names days and months in the program's language. */
static int add_date(http_call *call)
{
    static const char days[] = "SunMonTueWedThuFriSat";
    static const char months[] = "JanFebMarAprMayJunJulAugSepOctNovDec";
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    return header_add(&call->attempt->headers, &call->error,
                      "x-ms-date: %.3s, %02d %.3s %d %02d:%02d:%02d GMT",
                      days + (size_t)3 * now.tm_wday, now.tm_mday, months + (size_t)3 * now.tm_mon,
                      now.tm_year + 1900, now.tm_hour, now.tm_min, now.tm_sec);
}

http_readiness azure_prepare(http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    http_attempt *attempt = call->attempt;
    bool puts_blob = strcmp(call->method, "PUT") == 0 && call->query.size == 0 &&
                     !cloud_header_sent(call, "x-ms-copy-source");
    if (add_date(call) < 0 ||
        header_add(&attempt->headers, &call->error, "x-ms-version: " API_VERSION) < 0 ||
        (puts_blob && header_add(&attempt->headers, &call->error, "x-ms-blob-type: BlockBlob") < 0))
        return HTTP_FAILED;
    if (strcmp(call->method, "HEAD") == 0 && curl_easy_setopt(attempt->easy, CURLOPT_NOBODY, 1L))
        return error_set(&call->error, ERROR_IO, "libcurl refused an option");
    if (store->key.size > 0)
        return sign_with_key(call);
    if (store->sas)
        return service_avoid_proxy(attempt->easy, store->container_url, &call->error);
    azure_access access = store->access;
    if (!store->supply.fetch || access == ACCESS_TRYING_UNSIGNED || access == ACCESS_UNSIGNED)
        return HTTP_READY;
    return oauth_authorize(call, &store->supply);
}
