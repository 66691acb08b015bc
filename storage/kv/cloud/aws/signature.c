#include "storage/kv/cloud/aws/signature.h"

#include "common/encoding.h"

#include <openssl/hmac.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_HEADERS = 16
};

typedef struct signing {
    const signed_request *request;
    char time[sizeof "20240131T120000Z"];
    char scope[128];
    byte_buffer canonical;
    byte_buffer names; /* of the headers, each after a ';' */
} signing;

static const char *after_scheme(const char *url)
{
    const char *separator = strstr(url, "://");
    return separator ? separator + strlen("://") : url;
}

/* A proxy may drop the scheme's usual port from the header, so it is not signed. */
static int add_host(const char *url, struct curl_slist **headers, error_report *error)
{
    char origin[ORIGIN_SIZE];
    const char *host = after_scheme(url_origin(url, origin)), *port = strrchr(host, ':');
    bool is_usual =
        port && strcmp(port, ascii_ncasecmp(url, "https:", 6) == 0 ? ":443" : ":80") == 0;
    return header_add(headers, error, "Host: %.*s",
                      (int)(is_usual ? (size_t)(port - host) : strlen(host)), host);
}

static int compare_names(const void *left, const void *right)
{
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    size_t a_length = strcspn(a, ":"), b_length = strcspn(b, ":");
    int order = ascii_ncasecmp(a, b, a_length < b_length ? a_length : b_length);
    return order != 0 ? order : (int)a_length - (int)b_length;
}

/* `line` is "Name: value". */
static int add_canonical_header(signing *work, const char *line, error_report *error)
{
    size_t length = strcspn(line, ":");
    if (buffer_printf(&work->names, error, ";%.*s", (int)length, line) < 0)
        return -1;
    char *name = (char *)work->names.data + work->names.size - length;
    for (size_t i = 0; i < length; i++)
        name[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
    return buffer_printf(&work->canonical, error, "%s:%s\n", name, line + length + strlen(": "));
}

static int build_canonical_request(signing *work, const struct curl_slist *headers,
                                   error_report *error)
{
    const signed_request *request = work->request;
    const char *lines[MAX_HEADERS];
    size_t count = 0;
    for (; headers && count < MAX_HEADERS; headers = headers->next)
        lines[count++] = headers->data;
    if (headers)
        return error_set(error, ERROR_INVALID, "a request has too many headers to sign");
    qsort((void *)lines, count, sizeof *lines, compare_names);

    const char *host = after_scheme(request->url), *path = host + strcspn(host, "/?");
    int length = (int)strcspn(path, "?");
    if (buffer_printf(&work->canonical, error, "%s\n%s%.*s\n%s\n", request->method,
                      length ? "" : "/", length, path, path[length] ? path + length + 1 : "") < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (add_canonical_header(work, lines[i], error) < 0)
            return -1;
    return buffer_printf(&work->canonical, error, "\n%s\n%s", (char *)work->names.data + 1,
                         request->body_digest);
}

/* Each step's result is the key of the next, and the last is the signature. */
static int compute(const signing *work, const cloud_credentials *signer,
                   char signature[DIGEST_TEXT_SIZE], error_report *error)
{
    uint8_t digest[DIGEST_SIZE];
    char day[sizeof "20240131"] = "", statement[256], key[4 + sizeof signer->secret];
    byte_view canonical = buffer_view(&work->canonical);
    if (digest_parts(&canonical, 0, canonical.size, digest, error) < 0)
        return -1;
    memcpy(day, work->time, sizeof day - 1);
    (void)snprintf(statement, sizeof statement, "AWS4-HMAC-SHA256\n%s\n%s\n%s", work->time,
                   work->scope, digest_spell(digest, signature));
    const char *const steps[] = {day, work->request->region, work->request->service, "aws4_request",
                                 statement};
    int key_size = snprintf(key, sizeof key, "AWS4%s", signer->secret);
    for (size_t i = 0; i < COUNT_OF(steps); i++, key_size = DIGEST_SIZE) {
        if (!HMAC(EVP_sha256(), key, key_size, (const uint8_t *)steps[i], strlen(steps[i]), digest,
                  NULL))
            return error_set(error, ERROR_IO, "OpenSSL failed to compute a signature");
        memcpy(key, digest, sizeof digest);
    }
    digest_spell(digest, signature);
    return 0;
}

int signature_add(const signed_request *request, const cloud_credentials *signer,
                  struct curl_slist **headers, error_report *error)
{
    signing work = {.request = request};
    char signature[DIGEST_TEXT_SIZE];
    time_t now = time(NULL);
    int status = -1;
    (void)strftime(work.time, sizeof work.time, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    (void)snprintf(work.scope, sizeof work.scope, "%.8s/%s/%s/aws4_request", work.time,
                   request->region, request->service);
    if (add_host(request->url, headers, error) < 0 ||
        header_add(headers, error, "x-amz-date: %s", work.time) < 0 ||
        (*signer->token && header_add(headers, error, TOKEN_HEADER ": %s", signer->token) < 0) ||
        build_canonical_request(&work, *headers, error) < 0 ||
        compute(&work, signer, signature, error) < 0)
        goto done;
    status = header_add(
        headers, error,
        "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
        signer->key_id, work.scope, (char *)work.names.data + 1, signature);
done:
    buffer_free(&work.canonical);
    buffer_free(&work.names);
    return status;
}
