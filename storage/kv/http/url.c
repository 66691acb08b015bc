#include "storage/kv/http/url.h"

#include <curl/curl.h>
#include <string.h>

int url_escape(byte_buffer *url, const char *text, bool keep_slashes, error_report *error)
{
    for (;;) {
        size_t length = strcspn(text, keep_slashes ? "/" : "");
        char *escaped = curl_easy_escape(NULL, length ? text : "", (int)length);
        if (!escaped)
            return error_no_memory(error);
        int status = buffer_printf(url, error, "%s%.1s", escaped, text + length);
        curl_free(escaped);
        if (status < 0 || !text[length])
            return status;
        text += length + 1;
    }
}

int url_tidy_path(const char *path, size_t size, byte_buffer *tidy, error_report *error)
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

/* Not curl_url: the URL that a message is about may be one that it refuses to parse. */
const char *url_origin(const char *url, char origin[ORIGIN_SIZE])
{
    const char *separator = strstr(url, "://");
    const char *authority = separator ? separator + 3 : url;
    size_t length = strcspn(authority, "/?#");
    const char *at = memrchr(authority, '@', length);
    const char *host = at ? at + 1 : authority;
    (void)snprintf(origin, ORIGIN_SIZE, "%.*s%.*s", (int)(authority - url), url,
                   (int)(authority + length - host), host);
    return origin;
}
