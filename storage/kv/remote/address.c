#include "storage/kv/remote/address.h"

#include "storage/kv/easy.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* Appends the names of a path, each with a '/' after it. Stray slashes and "." fall away. */
static int tidy_path(const char *path, size_t size, byte_buffer *tidy, error_report *error)
{
    for (const char *end = path + size; path < end;) {
        size_t length = strcspn(path, "/");
        length = length < (size_t)(end - path) ? length : (size_t)(end - path);
        if (length == 2 && strncmp(path, "..", 2) == 0)
            return error_set(error, ERROR_INVALID, "a store's URL may not have \"..\" in it");
        if (length > (size_t)(*path == '.') &&
            buffer_printf(tidy, error, "%.*s/", (int)length, path) < 0)
            return -1;
        path += length + 1;
    }
    return buffer_append(tidy, "", 0, error);
}

/* As in AWS's tools, what follows the bucket is the key itself, with no escapes. */
static int parse_bucket(remote_store *store, const char *rest, error_report *error)
{
    size_t length = strcspn(rest, "/");
    if (length == 0 || strspn(rest, ".") == length ||
        strspn(rest, HOST_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ._") != length)
        return error_set(error, ERROR_INVALID, "the URL does not begin with a bucket's name");
    byte_buffer prefix = {0};
    int status = tidy_path(rest + length, strlen(rest + length), &prefix, error);
    store->prefix = (char *)prefix.data;
    if (status < 0 || !(store->bucket = text_format(error, "%.*s", (int)length, rest)))
        return -1;
    store->base.location =
        text_format(error, "%s://%s%s%.*s", store->is_google ? "gs" : "s3", store->bucket,
                    prefix.size ? "/" : "", prefix.size ? (int)prefix.size - 1 : 0, store->prefix);
    return store->base.location ? 0 : -1;
}

/* A URL may be typed with spaces and accents, or pasted with escapes, which are kept. curl_url
 * does one or the other: it cannot tell the '%' of "100%.zarr" from that of an escape. */
static int escape_typed(const char *text, size_t size, byte_buffer *escaped, error_report *error)
{
    int status = buffer_append(escaped, "", 0, error);
    for (size_t i = 0; i < size && status == 0; i++) {
        unsigned char letter = (unsigned char)text[i];
        bool is_stray_percent = letter == '%' && strspn(text + i + 1, "0123456789abcdefABCDEF") < 2;
        status = letter <= ' ' || letter > '~' || is_stray_percent
                     ? buffer_printf(escaped, error, "%%%02X", letter)
                     : buffer_append(escaped, &letter, 1, error);
    }
    return status;
}

static int parse_http(remote_store *store, const char *url, error_report *error)
{
    const char *authority = strstr(url, "://") + 3;
    const char *path = authority + strcspn(authority, "/?#");
    const char *query = path + strcspn(path, "?#");
    const char *scheme = strncasecmp(url, "https", 5) == 0 ? "https" : "http";
    byte_buffer names = {0}, escaped = {0}, escaped_query = {0};
    char origin[ORIGIN_SIZE];
    if (path == authority)
        return error_set(error, ERROR_INVALID, "the URL names no host");

    if (tidy_path(path, (size_t)(query - path), &names, error) == 0 &&
        escape_typed((char *)names.data, names.size, &escaped, error) == 0 &&
        (*query != '?' ||
         escape_typed(query + 1, strcspn(query + 1, "#"), &escaped_query, error) == 0))
        store->prefix = text_format(error, "%s://%.*s/%s", scheme, (int)(path - authority),
                                    authority, (char *)escaped.data);
    if (store->prefix)
        store->base.location =
            text_format(error, "%s%s%.*s", url_origin(store->prefix, origin), names.size ? "/" : "",
                        names.size ? (int)escaped.size - 1 : 0, (char *)escaped.data);
    store->query = (char *)escaped_query.data;
    buffer_free(&names);
    buffer_free(&escaped);
    return store->base.location ? 0 : -1;
}

int address_parse(remote_store *store, const char *url, error_report *error)
{
    store->is_google = strncasecmp(url, "gs:", 3) == 0;
    if (store->is_google || strncasecmp(url, "s3:", 3) == 0)
        return parse_bucket(store, url + strlen("s3://"), error);
    return parse_http(store, url, error);
}

static bool names_bucket_in_host(const remote_store *store)
{
    const char *style = store->aws.addressing_style;
    if (style && strcasecmp(style, "auto") != 0)
        return strcasecmp(style, "virtual") == 0;
    /* A name with dots would not match the server's certificate. */
    return !store->aws.endpoint && !store->is_google &&
           !store->bucket[strspn(store->bucket, HOST_LETTERS)];
}

static int append_bucket(const remote_store *store, const char *region, byte_buffer *url,
                         error_report *error)
{
    char usual[128];
    (void)snprintf(usual, sizeof usual, "s3.%s.%s", region, aws_domain(region));
    const char *endpoint = store->aws.endpoint;
    if (!endpoint)
        endpoint = store->is_google ? "storage.googleapis.com" : usual;
    const char *separator = strstr(endpoint, "://");
    const char *host = separator ? separator + 3 : endpoint;
    int length = (int)strlen(host);
    while (length > 0 && host[length - 1] == '/')
        length--;
    if (buffer_printf(url, error, "%.*s://", separator ? (int)(separator - endpoint) : 5,
                      separator ? endpoint : "https") < 0)
        return -1;
    if (names_bucket_in_host(store))
        return buffer_printf(url, error, "%s.%.*s/", store->bucket, length, host);
    return buffer_printf(url, error, "%.*s/%s/", length, host, store->bucket);
}

int address_build(const remote_store *store, const char *region, const char *key, const char *query,
                  byte_buffer *url, error_report *error)
{
    if (!store->bucket) {
        query = store->query;
        if (buffer_printf(url, error, "%s", store->prefix) < 0)
            return -1;
    } else if (append_bucket(store, region, url, error) < 0 ||
               (key && url_escape(url, store->prefix, true, error) < 0)) {
        return -1;
    }
    if (key && url_escape(url, key, true, error) < 0)
        return -1;
    return query ? buffer_printf(url, error, "?%s", query) : 0;
}
