/* Tokens from Microsoft Entra, looked for in the order of the SDK's DefaultAzureCredential. */
#include "storage/kv/cloud/azure/internal.h"

#include <string.h>

#define RESOURCE "https://storage.azure.com/"
#define RESOURCE_IN_QUERY "resource=https%3A%2F%2Fstorage.azure.com%2F"

static int fetch_for_application(const void *source, cloud_credentials *credentials,
                                 error_report *error)
{
    const azure_identity *identity = source;
    const char *path = identity->token_file;
    byte_buffer file = {0};
    const char *secret = path ? read_token_file(path, &file, error) : identity->secret;
    const char *const fields[][2] = {
        {"grant_type", "client_credentials"},
        {"scope", RESOURCE ".default"},
        {"client_id", identity->client},
        {"client_assertion_type",
         path ? "urn:ietf:params:oauth:client-assertion-type:jwt-bearer" : NULL},
        {path ? "client_assertion" : "client_secret", secret}};
    int status = secret ? oauth_exchange(identity->http, identity->url, fields, COUNT_OF(fields),
                                         credentials, error)
                        : -1;
    buffer_free(&file);
    if (status == 0)
        return 0;
    if (error->kind == ERROR_NOT_FOUND)
        error->kind = ERROR_IO; /* it is not the store that is missing */
    return error_wrap(error, "cannot sign in to Azure with AZURE_TENANT_ID, AZURE_CLIENT_ID and %s",
                      path ? "AZURE_FEDERATED_TOKEN_FILE" : "AZURE_CLIENT_SECRET");
}

static int fetch_for_machine(const void *source, cloud_credentials *credentials,
                             error_report *error)
{
    const azure_identity *identity = source;
    service_call call = {identity->http,
                         "GET",
                         identity->url,
                         .header = either(identity->header, "Metadata"),
                         .value = either(identity->secret, "true"),
                         .is_nearby = true};
    if (oauth_ask(&call, identity->secret, credentials, error) < 0)
        return error_wrap(error, "no managed identity was found");
    return 0;
}

static int without_last_slash(const char *url)
{
    size_t length = strlen(url);
    return (int)length - (url[length - 1] == '/');
}

static int use_application(azure_store *store, error_report *error)
{
    text_pool *texts = &store->texts;
    const char *tenant = either(pool_unquoted(texts, "AZURE_TENANT_ID"),
                                pool_unquoted(texts, "AZURE_STORAGE_TENANT_ID"));
    const char *host =
        either(pool_unquoted(texts, "AZURE_AUTHORITY_HOST"), "login.microsoftonline.com");
    if (!tenant || !store->identity.client)
        return error_set(error, ERROR_INVALID, "%s is set, but %s is not",
                         store->identity.secret ? "AZURE_CLIENT_SECRET"
                                                : "AZURE_FEDERATED_TOKEN_FILE",
                         tenant ? "AZURE_CLIENT_ID" : "AZURE_TENANT_ID");
    byte_buffer url = {0};
    if (buffer_printf(&url, error, "%s%.*s/", strstr(host, "://") ? "" : "https://",
                      without_last_slash(host), host) < 0 ||
        url_escape(&url, tenant, false, error) < 0 ||
        buffer_printf(&url, error, "/oauth2/v2.0/token") < 0)
        buffer_free(&url);
    store->identity.url = pool_keep(texts, (char *)url.data);
    store->supply.fetch = fetch_for_application;
    return 0;
}

/* App Service and Azure Machine Learning name their own services. Elsewhere it is the instance's.
 */
static void use_machine(azure_store *store, error_report *error)
{
    static const struct {
        const char *endpoint, *secret, *header, *version, *client;
    } hosts[] = {
        {"IDENTITY_ENDPOINT", "IDENTITY_HEADER", "X-IDENTITY-HEADER", "2019-08-01", "client_id"},
        {"MSI_ENDPOINT", "MSI_SECRET", "secret", "2017-09-01", "clientid"}};
    text_pool *texts = &store->texts;
    azure_identity *identity = &store->identity;
    const char *base =
        either(pool_unquoted(texts, "AZURE_POD_IDENTITY_AUTHORITY_HOST"), "http://169.254.169.254");
    const char *version = "2018-02-01", *client = "client_id";
    for (size_t i = 0; i < COUNT_OF(hosts) && !identity->header; i++) {
        const char *endpoint = pool_unquoted(texts, hosts[i].endpoint);
        if (!endpoint || !(identity->secret = pool_unquoted(texts, hosts[i].secret)))
            continue;
        base = endpoint;
        identity->header = hosts[i].header;
        version = hosts[i].version;
        client = hosts[i].client;
    }
    byte_buffer url = {0};
    if (buffer_printf(&url, error, "%.*s%s?api-version=%s&%s", without_last_slash(base), base,
                      identity->header ? "" : "/metadata/identity/oauth2/token", version,
                      RESOURCE_IN_QUERY) < 0 ||
        form_add(&url, client, identity->client, error) < 0)
        buffer_free(&url);
    identity->url = pool_keep(texts, (char *)url.data);
    store->supply = (credential_supply){.fetch = fetch_for_machine, .is_optional = true};
}

static bool allows(const char *choice, const char *kind)
{
    return !choice || is_word(choice, "prod") || is_word(choice, kind);
}

int azure_find_identity(azure_store *store, error_report *error)
{
    text_pool *texts = &store->texts;
    azure_identity *identity = &store->identity;
    const char *choice = pool_unquoted(texts, "AZURE_TOKEN_CREDENTIALS");
    /* Whoever sees a token can use it. */
    if (!service_is_private(store->container_url))
        return 0;
    identity->http = &store->http;
    identity->client = either(pool_unquoted(texts, "AZURE_CLIENT_ID"),
                              pool_unquoted(texts, "AZURE_STORAGE_CLIENT_ID"));
    if (allows(choice, "EnvironmentCredential"))
        identity->secret = either(pool_unquoted(texts, "AZURE_CLIENT_SECRET"),
                                  pool_unquoted(texts, "AZURE_STORAGE_CLIENT_SECRET"));
    if (!identity->secret && allows(choice, "WorkloadIdentityCredential"))
        identity->token_file = pool_unquoted(texts, "AZURE_FEDERATED_TOKEN_FILE");

    if (identity->secret || identity->token_file) {
        if (use_application(store, error) < 0)
            return -1;
    } else if (allows(choice, "ManagedIdentityCredential")) {
        use_machine(store, error);
    }
    const char *parts[] = {identity->url, identity->client, identity->secret, identity->token_file};
    store->supply.source = identity;
    store->supply.identity = identity->url ? credentials_identify(0, parts, COUNT_OF(parts)) : 0;
    return 0;
}
