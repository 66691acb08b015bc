#include "storage/kv/aws/signature.h"

#include <openssl/hmac.h>
#include <string.h>

typedef struct signing {
    const signed_request *request;
    const aws_credentials *signer;
    char time[sizeof "20240131T120000Z"];
    char scope[128];
    byte_buffer canonical;
    byte_buffer names; /* of the headers, each after a ';' */
} signing;

void signature_spell(const uint8_t digest[DIGEST_SIZE], char text[DIGEST_TEXT_SIZE])
{
    for (size_t i = 0; i < DIGEST_SIZE; i++)
        (void)snprintf(text + 2 * i, 3, "%02x", digest[i]);
}

static int add_canonical_request(signing *work, struct curl_slist **headers, error_report *error)
{
    const signed_request *request = work->request;
    char origin[ORIGIN_SIZE];
    const char *path = strchr(strstr(request->url, "://") + 3, '/'), *query = strchr(path, '?');
    const char *const sorted[][2] = {
        {"host", strstr(url_origin(request->url, origin), "://") + 3},
        {"x-amz-content-sha256", request->body_digest},
        {"x-amz-date", work->time},
        {"x-amz-request-payer", request->requester_pays ? "requester" : ""},
        {"x-amz-security-token", work->signer->token},
    };
    if (buffer_printf(&work->canonical, error, "%s\n%.*s\n%s\n", request->method,
                      (int)(query - path), path, query + 1) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(sorted); i++) {
        const char *name = sorted[i][0], *value = sorted[i][1];
        if (*value && (header_add(headers, error, "%s: %s", name, value) < 0 ||
                       buffer_printf(&work->canonical, error, "%s:%s\n", name, value) < 0 ||
                       buffer_printf(&work->names, error, ";%s", name) < 0))
            return -1;
    }
    return buffer_printf(&work->canonical, error, "\n%s\n%s", (char *)work->names.data + 1,
                         request->body_digest);
}

/* Each step's result is the key of the next, and the last is the signature. */
static bool compute(const signing *work, char signature[DIGEST_TEXT_SIZE])
{
    uint8_t digest[DIGEST_SIZE];
    char day[sizeof "20240131"] = "", statement[256], key[4 + sizeof work->signer->secret];
    if (!EVP_Digest(work->canonical.data, work->canonical.size, digest, NULL, EVP_sha256(), NULL))
        return false;
    signature_spell(digest, signature);
    memcpy(day, work->time, sizeof day - 1);
    (void)snprintf(statement, sizeof statement, "AWS4-HMAC-SHA256\n%s\n%s\n%s", work->time,
                   work->scope, signature);
    const char *const steps[] = {day, work->request->region, "s3", "aws4_request", statement};
    int key_size = snprintf(key, sizeof key, "AWS4%s", work->signer->secret);
    for (size_t i = 0; i < COUNT_OF(steps); i++, key_size = DIGEST_SIZE) {
        if (!HMAC(EVP_sha256(), key, key_size, (const uint8_t *)steps[i], strlen(steps[i]), digest,
                  NULL))
            return false;
        memcpy(key, digest, sizeof digest);
    }
    signature_spell(digest, signature);
    return true;
}

int signature_add(const signed_request *request, const aws_credentials *signer,
                  struct curl_slist **headers, error_report *error)
{
    signing work = {.request = request, .signer = signer};
    char signature[DIGEST_TEXT_SIZE];
    time_t now = time(NULL);
    (void)strftime(work.time, sizeof work.time, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    (void)snprintf(work.scope, sizeof work.scope, "%.8s/%s/s3/aws4_request", work.time,
                   request->region);
    int status = add_canonical_request(&work, headers, error);
    if (status == 0 && !compute(&work, signature))
        status = error_set(error, ERROR_IO, "OpenSSL failed to compute a signature");
    if (status == 0)
        status = header_add(
            headers, error,
            "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
            signer->key_id, work.scope, (char *)work.names.data + 1, signature);
    buffer_free(&work.canonical);
    buffer_free(&work.names);
    return status;
}
