#include "storage/kv/cloud/service.h"

#include "common/encoding.h"
#include "storage/kv/cloud/xml.h"
#include "storage/kv/http/easy.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    ATTEMPTS = 5,
    FEW_ATTEMPTS = 3,
    FIRST_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 900,
    MAX_REPLY_SIZE = 1 << 20
};

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    byte_buffer *reply = context;
    if (reply->size > MAX_REPLY_SIZE || buffer_append(reply, data, size * count, ERROR_IGNORED) < 0)
        return 0;
    return size * count;
}

static int configure(service_call *call, CURL *easy, struct curl_slist **headers,
                     error_report *error)
{
    long patience = call->patience ? (long)call->patience : call->is_nearby ? 2 : 10;
    if (easy_configure(easy, call->url, call->settings->ca_bundle, error) < 0 ||
        service_avoid_proxy(easy, call->url, error) < 0 ||
        (call->value && header_add(headers, error, "%s: %s", call->header, call->value) < 0) ||
        (call->sign && call->sign(call, headers, error) < 0))
        return -1;
    if (curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method) ||
        (call->form && curl_easy_setopt(easy, CURLOPT_POSTFIELDS, call->form)) ||
        (call->is_nearby && curl_easy_setopt(easy, CURLOPT_NOPROXY, "*")) ||
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (patience + 1) / 2) ||
        curl_easy_setopt(easy, CURLOPT_TIMEOUT, patience) ||
        curl_easy_setopt(easy, CURLOPT_HTTPHEADER, *headers) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive) ||
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, &call->reply))
        return error_no_memory(error);
    return 0;
}

/* STS says these with the status 400. */
static bool is_transient(long status, const char *code)
{
    return status == 429 || status >= 500 || strstr(code, "Throttl") ||
           strcmp(code, "RequestLimitExceeded") == 0 || strcmp(code, "IDPCommunicationError") == 0;
}

static int perform(service_call *call, CURL *easy, error_report *error)
{
    CURLcode result;
    char code[64];
    for (unsigned attempt = 1;; attempt++) {
        long sent = 0;
        call->reply.size = 0;
        result = curl_easy_perform(easy);
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &call->status);
        curl_easy_getinfo(easy, CURLINFO_REQUEST_SIZE, &sent);
        call->is_connected = sent > 0;
        if (call->status == 0 && easy_lacked_descriptors(easy, result, error))
            return -1;
        if (result == CURLE_OK && call->status == 200)
            return buffer_append(&call->reply, "", 0, error);
        xml_find(buffer_view(&call->reply), "Code", code, sizeof code);
        /* Away from its cloud nothing answers, and its users should hear so soon. */
        if (attempt >= (call->is_nearby || result != CURLE_OK ? FEW_ATTEMPTS : ATTEMPTS) ||
            (result == CURLE_OK ? !is_transient(call->status, code)
                                : call->is_nearby && call->status == 0))
            break;
        long pause = http_backoff(FIRST_BACKOFF_MS, attempt - 1, MAX_BACKOFF_MS);
        nanosleep(&(struct timespec){.tv_nsec = pause * 1000000}, NULL);
    }
    if (result != CURLE_OK)
        return error_set(error, ERROR_IO, "%s", curl_easy_strerror(result));
    return error_set(error, ERROR_IO, "HTTP %ld%s%s", call->status, *code ? " " : "", code);
}

int service_ask(service_call *call, error_report *error)
{
    struct curl_slist *headers = NULL;
    CURL *easy = curl_easy_init();
    if (!easy)
        return error_no_memory(error);
    int status = configure(call, easy, &headers, error) < 0 ? -1 : perform(call, easy, error);
    curl_easy_cleanup(easy);
    curl_slist_free_all(headers);
    char origin[ORIGIN_SIZE];
    return status < 0 ? error_wrap(error, "%s", url_origin(call->url, origin)) : 0;
}

static bool is_nearby_host(const char *host)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    uint8_t address[4];
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (strcmp(host, hosts[i]) == 0)
            return true;
    return inet_pton(AF_INET, host, address) == 1 && address[0] == 127;
}

static bool uses_tls(const char *url)
{
    return ascii_ncasecmp(url, "https://", strlen("https://")) == 0;
}

bool service_is_private(const char *url)
{
    CURLU *parsed = curl_url();
    char *host = NULL;
    bool is_private = parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
                      !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
                      (uses_tls(url) || is_nearby_host(host));
    curl_free(host);
    curl_url_cleanup(parsed);
    return is_private;
}

int service_avoid_proxy(void *easy, const char *url, error_report *error)
{
    if (!uses_tls(url) && service_is_private(url) && curl_easy_setopt(easy, CURLOPT_NOPROXY, "*"))
        return error_no_memory(error);
    return 0;
}

int form_add(byte_buffer *form, const char *name, const char *value, error_report *error)
{
    if (!value)
        return 0;
    if (buffer_printf(form, error, "%s%s=", form->size ? "&" : "", name) < 0)
        return -1;
    return url_escape(form, value, false, error);
}
