#include "storage/kv/easy.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static int close_on_exec(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

/* Where it has a directory of certificates as well as a bundle, as on Debian, libcurl parses the
 * bundle anew for each connection. It would also trust more than the bundle that the user named. */
static bool trust_one_bundle(CURL *easy, const char *ca_bundle)
{
    char *usual = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &usual);
    if (ca_bundle || usual)
        (void)curl_easy_setopt(easy, CURLOPT_CAPATH, NULL); /* not every TLS library has one */
    return !ca_bundle || !curl_easy_setopt(easy, CURLOPT_CAINFO, ca_bundle);
}

int easy_configure(CURL *easy, const char *url, const char *ca_bundle, error_report *error)
{
    if (curl_easy_setopt(easy, CURLOPT_URL, url) ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, close_on_exec) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "vol-zarr/" VOL_ZARR_VERSION) ||
        !trust_one_bundle(easy, ca_bundle))
        return error_set(error, ERROR_IO, "libcurl refused an option");
    return 0;
}

int easy_sign(CURL *easy, struct curl_slist **headers, const aws_credentials *signer,
              const char *region, const char *service, error_report *error)
{
    char scope[128];
    (void)snprintf(scope, sizeof scope, "aws:amz:%s:%s", region, service);
    if (curl_easy_setopt(easy, CURLOPT_AWS_SIGV4, scope) ||
        curl_easy_setopt(easy, CURLOPT_USERNAME, signer->key_id) ||
        curl_easy_setopt(easy, CURLOPT_PASSWORD, signer->secret))
        return error_set(error, ERROR_UNSUPPORTED, "this libcurl cannot sign AWS requests");
    return *signer->token ? header_add(headers, error, "x-amz-security-token: %s", signer->token)
                          : 0;
}

int header_add(struct curl_slist **headers, error_report *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_vformat(error, format, arguments);
    va_end(arguments);
    if (!line)
        return -1;
    struct curl_slist *longer = NULL;
    if (strpbrk(line, "\r\n"))
        error_format(error, ERROR_INVALID, "the value for %.*s has a line break in it",
                     (int)strcspn(line, ":"), line);
    else if ((longer = curl_slist_append(*headers, line)))
        *headers = longer;
    else
        error_no_memory(error);
    free(line);
    return longer ? 0 : -1;
}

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
