/* Fetching credentials from each kind of source. */
#include "common/json.h"
#include "storage/kv/cloud/aws/command.h"
#include "storage/kv/cloud/aws/credentials.h"
#include "storage/kv/cloud/aws/signature.h"
#include "storage/kv/cloud/service.h"
#include "storage/kv/cloud/xml.h"
#include "storage/kv/http/url.h"

#include <stdlib.h>
#include <string.h>

#define NO_CREDENTIALS                                                                             \
    "no AWS credentials were found (set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "          \
    "AWS_PROFILE; for public data, use the option anonymous=on)"

static bool copy_field(char *field, size_t size, const char *text)
{
    return (size_t)snprintf(field, size, "%s", text ? text : "") < size && !strpbrk(field, "\r\n");
}

static int set_keys(cloud_credentials *credentials, const char *key_id, const char *secret,
                    const char *token, error_report *error)
{
    credentials->expiry = 0;
    if (!copy_field(credentials->key_id, sizeof credentials->key_id, key_id) ||
        !copy_field(credentials->secret, sizeof credentials->secret, secret) ||
        !copy_field(credentials->token, sizeof credentials->token, token))
        return error_set(error, ERROR_INVALID, "an AWS key or token is too long, or not one line");
    if (!*credentials->key_id || !*credentials->secret)
        return error_set(error, ERROR_IO, "it gave no AccessKeyId and SecretAccessKey");
    return 0;
}

static int set_expiry(cloud_credentials *credentials, const char *text, error_report *error)
{
    struct tm moment = {0}, zone = {0};
    if (!text)
        return 0;
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &moment);
    if (!rest)
        return error_set(error, ERROR_IO, "its Expiration is not an ISO 8601 time");
    (void)strptime(rest + strspn(rest, ".0123456789"), "%z", &zone);
    credentials->expiry = timegm(&moment) - zone.tm_gmtoff;
    return 0;
}

static int parse_json(const char *text, const char *token_name, cloud_credentials *credentials,
                      error_report *error)
{
    json *reply;
    /* The parser's own message could quote a secret. */
    if (json_parse((byte_view){(const uint8_t *)text, strlen(text)}, &reply, error) < 0)
        return error_set(error, ERROR_IO, "what it gave is not JSON");
    int status = -1;
    if (set_keys(credentials, json_text(json_get(reply, "AccessKeyId")),
                 json_text(json_get(reply, "SecretAccessKey")),
                 json_text(json_get(reply, token_name)), error) < 0)
        goto done;
    status = set_expiry(credentials, json_text(json_get(reply, "Expiration")), error);
done:
    json_free(reply);
    return status;
}

static int from_process(const char *command, cloud_credentials *credentials, error_report *error)
{
    byte_buffer output = {0};
    const char *text = command_output(command, &output, error);
    int status = text ? parse_json(text, "SessionToken", credentials, error) : -1;
    buffer_free(&output);
    return status;
}

static int build_role_form(const credential_source *source, byte_buffer *form, error_report *error)
{
    byte_buffer file = {0};
    const char *token = NULL;
    const char *session = source->session_name ? source->session_name : "vol-zarr";
    int status = -1;
    if ((source->token_file && !(token = read_token_file(source->token_file, &file, error))) ||
        buffer_printf(form, error, "Version=2011-06-15&Action=AssumeRole%s",
                      token ? "WithWebIdentity" : "") < 0 ||
        form_add(form, "RoleArn", source->role, error) < 0 ||
        form_add(form, "RoleSessionName", session, error) < 0 ||
        form_add(form, "ExternalId", token ? NULL : source->external_id, error) < 0)
        goto done;
    status = form_add(form, "WebIdentityToken", token, error);
done:
    buffer_free(&file);
    return status;
}

static int parse_role(byte_view reply, cloud_credentials *credentials, error_report *error)
{
    cloud_credentials given;
    char expiry[64];
    xml_find(reply, "AccessKeyId", given.key_id, sizeof given.key_id);
    xml_find(reply, "SecretAccessKey", given.secret, sizeof given.secret);
    xml_find(reply, "SessionToken", given.token, sizeof given.token);
    xml_find(reply, "Expiration", expiry, sizeof expiry);
    if (set_keys(credentials, given.key_id, given.secret, given.token, error) < 0)
        return -1;
    return set_expiry(credentials, expiry, error);
}

typedef struct role_signer {
    const char *region;
    cloud_credentials credentials;
} role_signer;

static int sign(const service_call *call, struct curl_slist **headers, error_report *error)
{
    const role_signer *signer = call->signer;
    byte_view form = {(const uint8_t *)call->form, strlen(call->form)};
    uint8_t digest[DIGEST_SIZE];
    char text[DIGEST_TEXT_SIZE];
    if (digest_parts(&form, 0, form.size, digest, error) < 0 ||
        header_add(headers, error, "Content-Type: application/x-www-form-urlencoded") < 0)
        return -1;
    signed_request request = {call->method, call->url, digest_spell(digest, text),
                              either(signer->region, "us-east-1"), "sts"};
    return signature_add(&request, &signer->credentials, headers, error);
}

static int fetch_from(const aws_settings *settings, const credential_source *source,
                      cloud_credentials *credentials, error_report *error);

static int from_role(const aws_settings *settings, const credential_source *source,
                     cloud_credentials *credentials, error_report *error)
{
    role_signer base = {.region = settings->region};
    byte_buffer form = {0};
    service_call call = {&settings->http, "POST", source->url,
                         .sign = source->kind == SOURCE_ROLE ? sign : NULL, .signer = &base};
    int status = -1;
    if ((call.sign && fetch_from(settings, source + 1, &base.credentials, error) < 0) ||
        build_role_form(source, &form, error) < 0)
        goto done;
    call.form = (const char *)form.data;
    if (service_ask(&call, error) < 0)
        goto done;
    status = parse_role(buffer_view(&call.reply), credentials, error);
done:
    buffer_free(&call.reply);
    buffer_free(&form);
    return status;
}

static int from_container(const aws_settings *settings, const credential_source *source,
                          cloud_credentials *credentials, error_report *error)
{
    if (!service_is_private(source->url))
        return error_set(error, ERROR_INVALID,
                         "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or on this host");
    byte_buffer file = {0};
    service_call call = {
        &settings->http,       "GET", source->url, .is_nearby = true, .header = "Authorization",
        .value = source->token};
    int status = -1;
    if ((source->token_file && !(call.value = read_token_file(source->token_file, &file, error))) ||
        service_ask(&call, error) < 0)
        goto done;
    status = parse_json((const char *)call.reply.data, "Token", credentials, error);
done:
    buffer_free(&call.reply);
    buffer_free(&file);
    return status;
}

static int ask_instance(service_call *call, const char *base, const char *path, const char *name,
                        error_report *error)
{
    size_t length = strlen(base);
    char *url = text_format(error, "%.*s/latest/%s%.*s", (int)length - (base[length - 1] == '/'),
                            base, path, (int)strcspn(name, "\r\n"), name);
    call->url = url;
    int status = url ? service_ask(call, error) : -1;
    free(url);
    return status;
}

static int from_instance(const aws_settings *settings, const char *base,
                         cloud_credentials *credentials, error_report *error)
{
    static const char roles[] = "meta-data/iam/security-credentials/";
    service_call session = {&settings->http, "PUT", .is_nearby = true,
                            .header = "X-aws-ec2-metadata-token-ttl-seconds", .value = "300"};
    service_call call = {&settings->http, "GET", .is_nearby = true,
                         .header = "X-aws-ec2-metadata-token"};
    int status = -1;
    /* A service that answers, but gives no session, is of the first version. */
    if (ask_instance(&session, base, "api/token", "", error) == 0)
        call.value = (const char *)session.reply.data;
    else if (session.status == 0)
        goto done;
    if (ask_instance(&call, base, roles, "", error) < 0 ||
        ask_instance(&call, base, roles, (const char *)call.reply.data, error) < 0)
        goto done;
    status = parse_json((const char *)call.reply.data, "Token", credentials, error);
done:
    buffer_free(&session.reply);
    buffer_free(&call.reply);
    return status;
}

static int explain(int status, const char *what, error_report *error)
{
    if (status < 0 && error->kind == ERROR_NOT_FOUND)
        error->kind = ERROR_IO; /* it is not the store that is missing */
    return status < 0 ? error_wrap(error, "%s", what) : 0;
}

static int fetch_from(const aws_settings *settings, const credential_source *source,
                      cloud_credentials *credentials, error_report *error)
{
    switch (source->kind) {
    case SOURCE_KEYS:
        return set_keys(credentials, source->key_id, source->secret, source->token, error);
    case SOURCE_PROCESS:
        return explain(from_process(source->command, credentials, error),
                       "the AWS profile's credential_process failed", error);
    case SOURCE_ROLE:
    case SOURCE_WEB_IDENTITY:
        return explain(from_role(settings, source, credentials, error),
                       "cannot assume the AWS role", error);
    case SOURCE_CONTAINER:
        return explain(from_container(settings, source, credentials, error),
                       "the container's credentials service failed", error);
    case SOURCE_INSTANCE:
        return explain(from_instance(settings, source->url, credentials, error),
                       NO_CREDENTIALS ", and the instance metadata service failed", error);
    default:
        return error_set(error, ERROR_INVALID, NO_CREDENTIALS);
    }
}

static int fetch(const void *settings, cloud_credentials *credentials, error_report *error)
{
    return fetch_from(settings, ((const aws_settings *)settings)->sources, credentials, error);
}

credential_supply aws_supply(const aws_settings *settings)
{
    credential_supply supply = {.fetch = fetch, .source = settings};
    if (settings->sources->kind == SOURCE_KEYS || settings->sources->kind == SOURCE_NONE)
        return supply;
    for (const credential_source *source = settings->sources;; source++) {
        const char *texts[] = {source->key_id,  source->token,        source->token_file,
                               source->command, source->url,          source->role,
                               source->secret,  source->session_name, source->external_id};
        supply.identity = credentials_identify(supply.identity, texts, COUNT_OF(texts));
        if (source->kind != SOURCE_ROLE)
            return supply;
    }
}
