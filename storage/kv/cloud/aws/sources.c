/* Fetching credentials from each kind of source. */
#include "common/json.h"
#include "storage/kv/cloud/aws/command.h"
#include "storage/kv/cloud/aws/credentials.h"
#include "storage/kv/cloud/aws/signature.h"
#include "storage/kv/cloud/service.h"
#include "storage/kv/cloud/xml.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/http/url.h"

#include <stdlib.h>
#include <string.h>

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

/* What a source's JSON calls the parts of credentials. */
typedef struct json_names {
    const char *key_id, *secret, *token, *expiry;
    const char *holder; /* the member that has them, if not the whole */
} json_names;

static const json_names OF_PROCESS = {"AccessKeyId", "SecretAccessKey", "SessionToken",
                                      "Expiration", NULL};
static const json_names OF_SERVICE = {"AccessKeyId", "SecretAccessKey", "Token", "Expiration",
                                      NULL};
static const json_names OF_LOGIN = {"accessKeyId", "secretAccessKey", "sessionToken", "expiresAt",
                                    "accessToken"};

static int parse_json(const byte_buffer *text, const json_names *names,
                      cloud_credentials *credentials, error_report *error)
{
    json *reply;
    /* The parser's own message could quote a secret. */
    if (json_parse(buffer_view(text), &reply, error) < 0)
        return error_set(error, ERROR_IO, "what it gave is not JSON");
    const json *holder = names->holder ? json_get(reply, names->holder) : reply;
    int status = -1;
    if (set_keys(credentials, json_text(json_get(holder, names->key_id)),
                 json_text(json_get(holder, names->secret)),
                 json_text(json_get(holder, names->token)), error) < 0)
        goto done;
    status = set_expiry(credentials, json_text(json_get(holder, names->expiry)), error);
done:
    json_free(reply);
    return status;
}

static int from_process(const aws_settings *settings, const char *command,
                        cloud_credentials *credentials, error_report *error)
{
    byte_buffer output = {0};
    int status = command_output(command, settings->http.timeout, &output, error) < 0
                     ? -1
                     : parse_json(&output, &OF_PROCESS, credentials, error);
    buffer_free(&output);
    return status;
}

/* AWS's own tools renew what is in the file. */
static int from_login(const char *path, cloud_credentials *credentials, error_report *error)
{
    byte_buffer file = {0};
    int status =
        read_text_file(path, &file, error) ? parse_json(&file, &OF_LOGIN, credentials, error) : -1;
    buffer_free(&file);
    if (status == 0 && credentials->expiry <= time(NULL))
        status = error_set(error, ERROR_IO, "its credentials have expired");
    if (status < 0)
        error_advise(error, "run aws login, or use a profile with \"credential_process = aws "
                            "configure export-credentials --profile NAME\", which renews them");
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
    status = parse_json(&call.reply, &OF_SERVICE, credentials, error);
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

static int from_instance(const aws_settings *settings, const credential_source *source,
                         cloud_credentials *credentials, error_report *error)
{
    static const char roles[] = "meta-data/iam/security-credentials/";
    const char *base = source->url;
    service_call session = {&settings->http,
                            "PUT",
                            .is_nearby = true,
                            .patience = source->patience,
                            .header = "X-aws-ec2-metadata-token-ttl-seconds",
                            .value = "300"};
    service_call call = {&settings->http, "GET", .is_nearby = true, .patience = source->patience,
                         .header = "X-aws-ec2-metadata-token"};
    int status = -1;
    /* A service that gives no session may be of the first version. Its reply may also be lost on
     * the way into a container, since it is sent to live for only one hop. */
    if (ask_instance(&session, base, "api/token", "", error) == 0)
        call.value = (const char *)session.reply.data;
    else if (!session.is_connected || source->needs_session)
        goto done;
    if (ask_instance(&call, base, roles, "", error) < 0)
        goto done;
    call.patience++; /* it is no longer a guess that there are credentials */
    if (ask_instance(&call, base, roles, (const char *)call.reply.data, error) < 0)
        goto done;
    status = parse_json(&call.reply, &OF_SERVICE, credentials, error);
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

/* The error may say why the instance has none. */
static int find_none(const aws_settings *settings, bool has_cause, error_report *error)
{
    const char *unread = settings->profiles.unread;
    if (has_cause && descriptors_ran_out(error))
        return -1;
    return error_set(error, ERROR_IO,
                     "no AWS credentials were found, so a read goes unsigned, as everything does "
                     "with anonymous=on: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
                     "AWS_PROFILE%s%s%s%s",
                     unread ? "; " : "", either(unread, ""),
                     has_cause ? "; the instance metadata service failed: " : "",
                     has_cause ? error->message : "");
}

static int fetch_from(const aws_settings *settings, const credential_source *source,
                      cloud_credentials *credentials, error_report *error)
{
    switch (source->kind) {
    case SOURCE_KEYS:
        return set_keys(credentials, source->key_id, source->secret, source->token, error);
    case SOURCE_LOGIN:
        return explain(from_login(source->token_file, credentials, error),
                       "cannot use the AWS profile's login_session", error);
    case SOURCE_PROCESS:
        return explain(from_process(settings, source->command, credentials, error),
                       "the AWS profile's credential_process failed", error);
    case SOURCE_ROLE:
    case SOURCE_WEB_IDENTITY:
        return explain(from_role(settings, source, credentials, error),
                       "cannot assume the AWS role", error);
    case SOURCE_CONTAINER:
        return explain(from_container(settings, source, credentials, error),
                       "the container's credentials service failed", error);
    case SOURCE_INSTANCE:
        return from_instance(settings, source, credentials, error) < 0
                   ? find_none(settings, true, error)
                   : 0;
    default:
        return source->refusal ? error_set(error, ERROR_IO, "%s", source->refusal)
                               : find_none(settings, false, error);
    }
}

static int fetch(const void *settings, cloud_credentials *credentials, error_report *error)
{
    return fetch_from(settings, ((const aws_settings *)settings)->sources, credentials, error);
}

credential_supply aws_supply(const aws_settings *settings)
{
    source_kind kind = settings->sources->kind;
    credential_supply supply = {.fetch = fetch, .source = settings};
    if (kind == SOURCE_KEYS)
        return supply;
    supply.is_optional = kind == SOURCE_NONE || kind == SOURCE_LOGIN || kind == SOURCE_INSTANCE;
    supply.identity = credentials_identify(0, &settings->profiles.unread, 1);
    for (const credential_source *source = settings->sources;; source++) {
        const char *texts[] = {source->key_id,  source->token,        source->token_file,
                               source->command, source->url,          source->role,
                               source->secret,  source->session_name, source->external_id,
                               source->refusal};
        supply.identity = credentials_identify(supply.identity, texts, COUNT_OF(texts));
        if (source->kind != SOURCE_ROLE)
            return supply;
    }
}
