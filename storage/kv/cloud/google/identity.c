#include "storage/kv/cloud/google/identity.h"

#include "common/encoding.h"
#include "common/json.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TOKEN_URL "https://oauth2.googleapis.com/token"
#define SCOPE "https://www.googleapis.com/auth/devstorage.read_write"
#define GCLOUD_FILE "application_default_credentials.json"

enum {
    ASSERTION_LIFE_SECONDS = 3600,
    LONGEST_SIGNATURE = 1024
};

/* As a JSON web token spells bytes. */
static int append_base64url(byte_buffer *text, byte_view bytes, error_report *error)
{
    size_t start = text->size;
    if (base64_encode(bytes, text, error) < 0)
        return -1;
    while (text->size > start && text->data[text->size - 1] == '=')
        text->data[--text->size] = '\0';
    for (uint8_t *at = text->data + start; *at; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
    return 0;
}

/* Takes the object, which is NULL when memory ran out. */
static int append_section(byte_buffer *token, json *object, error_report *error)
{
    byte_buffer text = {0};
    int status = -1;
    if (!object)
        return error_no_memory(error);
    if (json_print(object, &text, error) < 0 ||
        (token->size > 0 && buffer_append(token, ".", 1, error) < 0))
        goto done;
    status = append_base64url(token, buffer_view(&text), error);
done:
    buffer_free(&text);
    json_free(object);
    return status;
}

static int append_signature(byte_buffer *token, const char *pem, error_report *error)
{
    uint8_t signature[LONGEST_SIGNATURE];
    size_t size = sizeof signature;
    BIO *text = BIO_new_mem_buf(pem, -1);
    /* With no password given, OpenSSL would ask for one on the terminal. */
    EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool is_signed = key && context && EVP_PKEY_get_base_id(key) == EVP_PKEY_RSA &&
                     EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key) == 1 &&
                     EVP_DigestSign(context, signature, &size, token->data, token->size) == 1;
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    BIO_free(text);
    if (!is_signed) {
        ERR_clear_error(); /* the program's own use of OpenSSL would find them */
        return error_set(error, ERROR_INVALID, "its private_key is not an RSA key in PEM");
    }
    if (buffer_append(token, ".", 1, error) < 0)
        return -1;
    return append_base64url(token, (byte_view){signature, size}, error);
}

static const char *text_in(const json *file, const char *name)
{
    return json_text(json_get(file, name));
}

static int require(const json *file, const char *const *names, error_report *error)
{
    for (; *names; names++)
        if (!text_in(file, *names))
            return error_set(error, ERROR_INVALID, "it has no %s", *names);
    return 0;
}

static int build_assertion(const json *file, byte_buffer *token, error_report *error)
{
    int64_t now = time(NULL);
    const char *key_id = text_in(file, "private_key_id");
    json *header = json_with(json_new_object(), "alg", json_new_text("RS256"));
    header = json_with(header, "typ", json_new_text("JWT"));
    if (key_id)
        header = json_with(header, "kid", json_new_text(key_id));
    if (append_section(token, header, error) < 0)
        return -1;
    json *claims =
        json_with(json_new_object(), "iss", json_new_text(text_in(file, "client_email")));
    claims = json_with(claims, "scope", json_new_text(SCOPE));
    claims = json_with(claims, "aud", json_new_text(TOKEN_URL));
    claims = json_with(claims, "iat", json_new_int64(now));
    claims = json_with(claims, "exp", json_new_int64(now + ASSERTION_LIFE_SECONDS));
    if (append_section(token, claims, error) < 0)
        return -1;
    return append_signature(token, text_in(file, "private_key"), error);
}

static int for_service_account(const http_settings *http, const char *url, const json *file,
                               cloud_credentials *credentials, error_report *error)
{
    byte_buffer assertion = {0};
    int status = -1;
    if (require(file, (const char *[]){"client_email", "private_key", NULL}, error) < 0 ||
        build_assertion(file, &assertion, error) < 0)
        goto done;
    const char *const fields[][2] = {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                                     {"assertion", (const char *)assertion.data}};
    status = oauth_exchange(http, url, fields, COUNT_OF(fields), credentials, error);
done:
    buffer_free(&assertion);
    return status;
}

static int for_user(const http_settings *http, const char *url, const json *file,
                    cloud_credentials *credentials, error_report *error)
{
    const char *const fields[][2] = {{"grant_type", "refresh_token"},
                                     {"client_id", text_in(file, "client_id")},
                                     {"client_secret", text_in(file, "client_secret")},
                                     {"refresh_token", text_in(file, "refresh_token")}};
    if (require(file, (const char *[]){"client_id", "client_secret", "refresh_token", NULL},
                error) < 0)
        return -1;
    return oauth_exchange(http, url, fields, COUNT_OF(fields), credentials, error);
}

static int use_file(const http_settings *http, const char *text, cloud_credentials *credentials,
                    error_report *error)
{
    json *file;
    /* The parser's own message could quote a secret. */
    if (json_parse(view_of_text(text), &file, error) < 0)
        return error_set(error, ERROR_INVALID, "it is not JSON");
    const char *type = either(text_in(file, "type"), "");
    const char *url = either(text_in(file, "token_uri"), TOKEN_URL);
    int status;
    if (strcmp(type, "service_account") == 0)
        status = for_service_account(http, url, file, credentials, error);
    else if (strcmp(type, "authorized_user") == 0)
        status = for_user(http, url, file, credentials, error);
    else
        status = error_set(error, ERROR_UNSUPPORTED,
                           "its type is \"%s\", not service_account or authorized_user", type);
    json_free(file);
    return status;
}

static int fetch_by_file(const void *source, cloud_credentials *credentials, error_report *error)
{
    const google_identity *identity = source;
    /* Some tools take the key itself in this variable, and no error may show that. */
    if (strchr(identity->file, '{') && strchr(identity->file, '"'))
        return error_set(error, ERROR_INVALID,
                         "GOOGLE_APPLICATION_CREDENTIALS holds JSON, and not the path of a file");
    byte_buffer content = {0};
    const char *text = read_text_file(identity->file, &content, error);
    int status = text ? use_file(identity->http, text, credentials, error) : -1;
    buffer_free(&content);
    return status < 0 && text ? error_wrap(error, "cannot sign in with %s", identity->file)
                              : status;
}

static int fetch_by_instance(const void *source, cloud_credentials *credentials,
                             error_report *error)
{
    const google_identity *identity = source;
    service_call call = {identity->http,         "GET",
                         identity->instance_url, .header = "Metadata-Flavor",
                         .value = "Google",      .is_nearby = true};
    if (oauth_ask(&call, NULL, credentials, error) < 0)
        return error_wrap(error, "the instance metadata service gave no token");
    return 0;
}

const char *google_find_file(text_pool *texts)
{
    const char *named = pool_unquoted(texts, "GOOGLE_APPLICATION_CREDENTIALS");
    const char *folder = pool_unquoted(texts, "CLOUDSDK_CONFIG");
    const char *home = pool_variable(texts, "HOME");
    if (named && home && strncmp(named, "~/", 2) == 0)
        return pool_keep(texts, text_format(ERROR_IGNORED, "%s%s", home, named + 1));
    if (named || (!folder && !home))
        return named;
    const char *path =
        pool_keep(texts, text_format(ERROR_IGNORED, "%s%s/" GCLOUD_FILE, either(folder, home),
                                     folder ? "" : "/.config/gcloud"));
    return path && stat(path, &(struct stat){0}) == 0 ? path : NULL;
}

/* A file that changes, as at a new login, is another source. */
static uint64_t identify_file(const char *path)
{
    struct stat inode = {0};
    (void)stat(path, &inode);
    uint64_t changed =
        (uint64_t)inode.st_ctim.tv_sec * 1000000000 + (uint64_t)inode.st_ctim.tv_nsec;
    return credentials_identify(changed + (uint64_t)inode.st_size, &path, 1);
}

credential_supply google_supply(google_identity *identity, const http_settings *http,
                                text_pool *texts)
{
    *identity = (google_identity){http, .file = google_find_file(texts)};
    if (identity->file)
        return (credential_supply){fetch_by_file, identity, identify_file(identity->file), true};
    if (is_word(pool_unquoted(texts, "NO_GCE_CHECK"), "true"))
        return (credential_supply){0};
    /* By its address, since elsewhere the look-up of metadata.google.internal can be slow. */
    const char *host = either(pool_unquoted(texts, "GCE_METADATA_HOST"),
                              either(pool_unquoted(texts, "GCE_METADATA_ROOT"), "169.254.169.254"));
    identity->instance_url = pool_keep(
        texts,
        text_format(ERROR_IGNORED,
                    "http://%s/computeMetadata/v1/instance/service-accounts/default/token", host));
    return (credential_supply){fetch_by_instance, identity,
                               credentials_identify(0, &identity->instance_url, 1), true};
}
