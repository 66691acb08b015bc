#include "storage/kv/cloud/aws/settings.h"

#include <stdlib.h>
#include <string.h>

typedef struct settings_reader {
    aws_settings *settings;
    aws_profiles *profiles;
    const char *profile;
    error_report *error;
    bool is_base; /* the profile is a role's source_profile */
} settings_reader;

static const char *variable(const settings_reader *reader, const char *name)
{
    return pool_variable(&reader->profiles->texts, name);
}

static const char *in_profile(const settings_reader *reader, const char *key)
{
    return profiles_get(reader->profiles, reader->profile, key);
}

static const char *setting(const settings_reader *reader, const char *name, const char *key)
{
    return either(variable(reader, name), in_profile(reader, key));
}

bool aws_region_is_valid(const char *region)
{
    size_t length =
        strspn(region, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return length > 0 && length < 64 && !region[length];
}

const char *aws_domain(const char *region)
{
    static const char *const partitions[][2] = {
        {"cn-", "amazonaws.com.cn"},    {"eusc-", "amazonaws.eu"},
        {"us-iso-", "c2s.ic.gov"},      {"us-isob-", "sc2s.sgov.gov"},
        {"eu-isoe-", "cloud.adc-e.uk"}, {"us-isof-", "csp.hci.ic.gov"}};
    for (size_t i = 0; i < COUNT_OF(partitions); i++)
        if (strncmp(region, partitions[i][0], strlen(partitions[i][0])) == 0)
            return partitions[i][1];
    return "amazonaws.com";
}

static const char *find_endpoint(const settings_reader *reader, const char *name, const char *key)
{
    if (is_word(setting(reader, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                        "ignore_configured_endpoint_urls"),
                "true"))
        return NULL;
    const char *url = either(variable(reader, name), variable(reader, "AWS_ENDPOINT_URL"));
    url = either(url, profiles_get_service(reader->profiles, in_profile(reader, "services"), key));
    return either(url, either(in_profile(reader, key), in_profile(reader, "endpoint_url")));
}

static const char *token_service(const settings_reader *reader)
{
    const char *url = find_endpoint(reader, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url");
    const char *region = either(reader->settings->region, "us-east-1");
    return url ? url
               : pool_keep(
                     &reader->profiles->texts,
                     text_format(reader->error, "https://sts.%s.%s/", region, aws_domain(region)));
}

/* Each of these gives 1 when it found a source, and 0 when the search goes on. */
static int find_keys(const settings_reader *reader, const char *key_id, const char *secret,
                     const char *token, credential_source *source)
{
    if (!key_id != !secret)
        return error_set(reader->error, ERROR_INVALID, "the AWS settings have %s",
                         key_id ? "an access key ID but no secret access key"
                                : "a secret access key but no access key ID");
    if (key_id && strchr("\"'", *key_id))
        return error_set(reader->error, ERROR_INVALID,
                         "the AWS access key ID has quotes around it");
    if (key_id)
        *source = (credential_source){SOURCE_KEYS, key_id, secret, .token = token};
    return key_id != NULL;
}

static int find_environment_keys(const settings_reader *reader, credential_source *source)
{
    return find_keys(
        reader, variable(reader, "AWS_ACCESS_KEY_ID"), variable(reader, "AWS_SECRET_ACCESS_KEY"),
        either(variable(reader, "AWS_SESSION_TOKEN"), variable(reader, "AWS_SECURITY_TOKEN")),
        source);
}

/* A key's parts all come from one file, unless only both together have a whole one. */
static int find_file_keys(const settings_reader *reader, bool is_config, credential_source *source)
{
    const aws_profiles *profiles = reader->profiles;
    const char *name = reader->profile;
    const char *key_id = profiles_get_in(profiles, is_config, name, "aws_access_key_id");
    if (!key_id && (!is_config || !in_profile(reader, "aws_secret_access_key")))
        return 0;
    return find_keys(reader, key_id, in_profile(reader, "aws_secret_access_key"),
                     either(profiles_get_in(profiles, is_config, name, "aws_session_token"),
                            profiles_get_in(profiles, is_config, name, "aws_security_token")),
                     source);
}

static int find_shared_keys(const settings_reader *reader, credential_source *source)
{
    return find_file_keys(reader, false, source);
}

static int find_config_keys(const settings_reader *reader, credential_source *source)
{
    return find_file_keys(reader, true, source);
}

/* The profile that a role takes its credentials from has no use for the environment's. */
static const char *identity_setting(const settings_reader *reader, const char *name,
                                    const char *key)
{
    return reader->is_base ? in_profile(reader, key) : setting(reader, name, key);
}

static int find_web_identity(const settings_reader *reader, credential_source *source)
{
    const char *file =
        identity_setting(reader, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    if (!file)
        return 0;
    *source = (credential_source){
        SOURCE_WEB_IDENTITY, .token_file = file, .url = token_service(reader),
        .role = identity_setting(reader, "AWS_ROLE_ARN", "role_arn"),
        .session_name = identity_setting(reader, "AWS_ROLE_SESSION_NAME", "role_session_name")};
    if (!source->role)
        return error_set(reader->error, ERROR_INVALID,
                         "AWS_WEB_IDENTITY_TOKEN_FILE or web_identity_token_file is set, but "
                         "AWS_ROLE_ARN is not, nor role_arn");
    return 1;
}

static int find_login(const settings_reader *reader, credential_source *source)
{
    const char *session = in_profile(reader, "login_session");
    if (!session)
        return 0;
    text_pool *texts = &reader->profiles->texts;
    const char *folder = pool_path(texts, "AWS_LOGIN_CACHE_DIRECTORY", "~/.aws/login/cache");
    byte_view text = {(const uint8_t *)session, strlen(session)};
    uint8_t digest[DIGEST_SIZE];
    char name[DIGEST_TEXT_SIZE];
    if (digest_parts(&text, 0, text.size, digest, reader->error) < 0)
        return -1;
    char *file =
        text_format(reader->error, "%s/%s.json", either(folder, "~"), digest_spell(digest, name));
    *source = (credential_source){SOURCE_LOGIN, .token_file = pool_keep(texts, file)};
    return 1;
}

static int find_process(const settings_reader *reader, credential_source *source)
{
    const char *command = in_profile(reader, "credential_process");
    if (command)
        *source = (credential_source){SOURCE_PROCESS, .command = command};
    return command != NULL;
}

/* The search ends here, or else the program would run as someone whom the user did not mean. */
static int refuse_profile(const settings_reader *reader, const char *why, credential_source *source)
{
    char *refusal = text_format(reader->error,
                                "the AWS profile %s %s: use one with \"credential_process = aws "
                                "configure export-credentials --profile %s\"",
                                reader->profile, why, reader->profile);
    *source = (credential_source){.refusal = pool_keep(&reader->profiles->texts, refusal)};
    return 1;
}

static int find_single_sign_on(const settings_reader *reader, credential_source *source)
{
    return in_profile(reader, "sso_session") || in_profile(reader, "sso_start_url")
               ? refuse_profile(reader, "uses single sign-on", source)
               : 0;
}

static int find_container(const settings_reader *reader, credential_source *source)
{
    const char *path = variable(reader, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *url = variable(reader, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (path)
        url =
            pool_keep(&reader->profiles->texts,
                      text_format(reader->error, "http://169.254.170.2/%s", path + (*path == '/')));
    if (url)
        *source = (credential_source){
            SOURCE_CONTAINER, .url = url,
            .token = variable(reader, "AWS_CONTAINER_AUTHORIZATION_TOKEN"),
            .token_file = variable(reader, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")};
    return url != NULL;
}

static int find_instance(const settings_reader *reader, credential_source *source)
{
    if (is_word(variable(reader, "AWS_EC2_METADATA_DISABLED"), "true"))
        return 0;
    const char *url =
        setting(reader, "AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    const char *only_v2 =
        setting(reader, "AWS_EC2_METADATA_V1_DISABLED", "ec2_metadata_v1_disabled");
    const char *patience =
        setting(reader, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
    *source = (credential_source){SOURCE_INSTANCE, .url = either(url, "http://169.254.169.254"),
                                  .needs_session = is_word(only_v2, "true")};
    return read_count("AWS_METADATA_SERVICE_TIMEOUT or metadata_service_timeout",
                      either(patience, "1"), 3600, &source->patience, reader->error) < 0
               ? -1
               : 1;
}

typedef int (*finder)(const settings_reader *reader, credential_source *source);

static int find_first(const settings_reader *reader, const finder *finders,
                      credential_source *source)
{
    int found = 0;
    while (found == 0 && *finders)
        found = (*finders++)(reader, source);
    return found;
}

/* botocore has single sign-on second. We cannot use it, so anything else goes first. */
static int find_in_profile(const settings_reader *reader, credential_source *source)
{
    static const finder finders[] = {
        find_web_identity, find_shared_keys,    find_login, find_process,
        find_config_keys,  find_single_sign_on, NULL};
    return find_first(reader, finders, source);
}

static int find_role(const settings_reader *reader, credential_source *source);

static int find_role_base(const settings_reader *reader, credential_source *base)
{
    const char *kind = in_profile(reader, "credential_source");
    settings_reader next = *reader;
    next.profile = in_profile(reader, "source_profile");
    next.is_base = true;
    if (next.profile) {
        int found = in_profile(&next, "aws_access_key_id") ? 0 : find_role(&next, base);
        return found != 0 ? found : find_in_profile(&next, base);
    }
    if (is_word(kind, "Environment"))
        return find_environment_keys(reader, base);
    if (is_word(kind, "EcsContainer"))
        return find_container(reader, base);
    return is_word(kind, "Ec2InstanceMetadata") ? find_instance(reader, base) : 0;
}

static int find_role(const settings_reader *reader, credential_source *source)
{
    bool has_base = in_profile(reader, "source_profile") || in_profile(reader, "credential_source");
    if (!in_profile(reader, "role_arn") || in_profile(reader, "web_identity_token_file") ||
        (!has_base && !reader->is_base && variable(reader, "AWS_WEB_IDENTITY_TOKEN_FILE")))
        return 0;
    if (in_profile(reader, "mfa_serial"))
        return refuse_profile(reader, "asks for an MFA code", source);
    *source = (credential_source){SOURCE_ROLE, .url = token_service(reader),
                                  .role = in_profile(reader, "role_arn"),
                                  .session_name = in_profile(reader, "role_session_name"),
                                  .external_id = in_profile(reader, "external_id")};
    bool has_room = source - reader->settings->sources < MAX_ROLE_CHAIN;
    int found = has_room ? find_role_base(reader, source + 1) : 0;
    if (found == 0)
        return error_set(reader->error, ERROR_INVALID,
                         "the role of the AWS profile %s has no source of credentials",
                         reader->profile);
    return found;
}

static int find_credentials(const settings_reader *reader, credential_search search)
{
    static const finder finders[][6] = {
        [SEARCH_KEYS] = {find_environment_keys, find_shared_keys, find_config_keys},
        [SEARCH_ALL] = {find_environment_keys, find_role, find_in_profile, find_container,
                        find_instance}};
    return find_first(reader, finders[search], reader->settings->sources);
}

static int read_bucket_settings(const settings_reader *reader)
{
    aws_settings *settings = reader->settings;
    settings->region =
        either(variable(reader, "AWS_REGION"), setting(reader, "AWS_DEFAULT_REGION", "region"));
    settings->endpoint = find_endpoint(reader, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url");
    const char *style = settings->addressing_style = in_profile(reader, "s3.addressing_style");
    const char *payer = variable(reader, "AWS_REQUEST_PAYER");
    settings->requester_pays = payer != NULL;
    if (settings->region && !aws_region_is_valid(settings->region))
        return error_set(reader->error, ERROR_INVALID, "\"%s\" is not an AWS region",
                         settings->region);
    if (style && !is_word(style, "auto") && !is_word(style, "path") && !is_word(style, "virtual"))
        return error_set(reader->error, ERROR_INVALID,
                         "addressing_style is \"%s\", not auto, path or virtual", style);
    if (payer && !is_word(payer, "requester"))
        return error_set(reader->error, ERROR_INVALID,
                         "AWS_REQUEST_PAYER is \"%s\", not \"requester\"", payer);
    return 0;
}

static int read_general_settings(const settings_reader *reader)
{
    transport_profile profile = {in_profile(reader, "ca_bundle"),
                                 in_profile(reader, "max_attempts")};
    return transport_settings_load(&reader->settings->http, &reader->profiles->texts, profile,
                                   reader->error);
}

int aws_settings_load(aws_settings *settings, credential_search search, error_report *error)
{
    *settings = (aws_settings){0};
    settings_reader reader = {settings, &settings->profiles, .error = error};
    if (profiles_load(reader.profiles, error) < 0)
        return -1;
    const char *chosen =
        either(variable(&reader, "AWS_PROFILE"), variable(&reader, "AWS_DEFAULT_PROFILE"));
    reader.profile = either(chosen, "default");
    if (strcmp(reader.profile, "default") != 0 && !in_profile(&reader, NULL)) {
        error_format(error, ERROR_INVALID,
                     "the AWS profile %s is in neither the config file, as [profile %s], nor "
                     "the credentials file",
                     reader.profile, reader.profile);
        error_advise(error, reader.profiles->unread);
        return -1;
    }
    if (read_general_settings(&reader) < 0 || read_bucket_settings(&reader) < 0 ||
        find_credentials(&reader, search) < 0)
        return -1;
    return reader.profiles->texts.exhausted ? error_no_memory(error) : 0;
}

void aws_settings_free(aws_settings *settings)
{
    profiles_free(&settings->profiles);
}
