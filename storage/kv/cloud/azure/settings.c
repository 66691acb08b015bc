/* The account, its endpoint and its secret, from the variables of Azure's CLI and of adlfs. No
 * error quotes a value that may be a secret. */
#include "common/encoding.h"
#include "storage/kv/cloud/azure/internal.h"

#include <stdlib.h>
#include <string.h>

#define CONNECTION_STRING "AZURE_STORAGE_CONNECTION_STRING"
#define ACCOUNT_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789"
#define PUBLIC_SUFFIX "core.windows.net"

/* What is not set is NULL. */
typedef struct account {
    const char *name;
    const char *key;
    const char *sas;
    const char *endpoint;
    const char *protocol;
    const char *suffix;
    const char *is_emulator;
} account;

/* Every Azurite has this account, and Microsoft publishes its key. */
static const account emulator = {
    "devstoreaccount1",
    "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==",
    .endpoint = "http://127.0.0.1:10000/devstoreaccount1"};

static int parse_connection_string(char *text, account *found, error_report *error)
{
    const struct {
        const char *name;
        const char **value;
    } fields[] = {{"AccountName", &found->name},
                  {"AccountKey", &found->key},
                  {"SharedAccessSignature", &found->sas},
                  {"BlobEndpoint", &found->endpoint},
                  {"DefaultEndpointsProtocol", &found->protocol},
                  {"EndpointSuffix", &found->suffix},
                  {"UseDevelopmentStorage", &found->is_emulator}};
    for (char *field; (field = strsep(&text, ";"));) {
        char *value = field;
        const char *name = trim_blanks(strsep(&value, "="));
        if (!value && *name)
            return error_set(error, ERROR_INVALID,
                             CONNECTION_STRING " has a part that is not NAME=VALUE");
        for (size_t i = 0; value && i < COUNT_OF(fields); i++)
            if (is_word(name, fields[i].name) && *trim_blanks(value))
                *fields[i].value = trim_blanks(value);
    }
    if (is_word(found->is_emulator, "true"))
        *found = emulator;
    if (!found->name && !found->endpoint)
        return error_set(error, ERROR_INVALID,
                         CONNECTION_STRING " has neither AccountName nor BlobEndpoint (in a shell, "
                                           "it needs quotes around it)");
    return 0;
}

/* An emulator has the account's name as its path, and Azure at the start of its host. */
static const char *name_in_endpoint(text_pool *texts, const char *endpoint)
{
    const char *host = strstr(endpoint, "://") + strlen("://"), *path = strchr(host, '/');
    const char *name = path ? path + 1 : host;
    return pool_keep(texts, strndup(name, strcspn(name, "./:")));
}

static int tidy_endpoint(text_pool *texts, account *found, error_report *error)
{
    const char *given = found->endpoint;
    int length = (int)strlen(given);
    if (strpbrk(given, "?#@" BLANKS))
        return error_set(error, ERROR_INVALID,
                         "Azure's endpoint may have only a host and a path: give a SAS token as "
                         "AZURE_STORAGE_SAS_TOKEN");
    while (length > 0 && given[length - 1] == '/')
        length--;
    const char *scheme = memmem(given, (size_t)length, "://", 3) ? "" : "https://";
    if (!(found->endpoint = pool_keep(texts, text_format(error, "%s%.*s", scheme, length, given))))
        return error_no_memory(error);
    found->name = either(found->name, name_in_endpoint(texts, found->endpoint));
    return 0;
}

static int read_account(text_pool *texts, account *found, error_report *error)
{
    char *connection = pool_unquoted(texts, CONNECTION_STRING);
    if (connection && parse_connection_string(connection, found, error) < 0)
        return -1;
    if (!connection) {
        found->name = either(pool_unquoted(texts, "AZURE_STORAGE_ACCOUNT"),
                             pool_unquoted(texts, "AZURE_STORAGE_ACCOUNT_NAME"));
        found->endpoint = pool_unquoted(texts, "AZURE_STORAGE_SERVICE_ENDPOINT");
    }
    if (!found->key && !found->sas) {
        found->key = either(pool_unquoted(texts, "AZURE_STORAGE_KEY"),
                            pool_unquoted(texts, "AZURE_STORAGE_ACCOUNT_KEY"));
        found->sas = pool_unquoted(texts, "AZURE_STORAGE_SAS_TOKEN");
    }
    return found->endpoint ? tidy_endpoint(texts, found, error) : 0;
}

/* A URL may come from someone else's pointer file. So it leads to no host but Azure's, and gets
 * nothing that was set for another account. */
static int choose_account(text_pool *texts, const char *in_url, account *found, error_report *error)
{
    size_t length = strcspn(in_url, ".");
    if (in_url[length] && !is_word(in_url + length, ".blob." PUBLIC_SUFFIX) &&
        !is_word(in_url + length, ".dfs." PUBLIC_SUFFIX))
        return error_set(error, ERROR_INVALID,
                         "\"%s\" is no storage account of Azure's: give another server as "
                         "AZURE_STORAGE_SERVICE_ENDPOINT",
                         in_url);
    const char *name = pool_keep(texts, strndup(in_url, length));
    if (!name)
        return error_no_memory(error);
    if (found->name && strcmp(found->name, name) != 0)
        *found = (account){0};
    found->name = name;
    return 0;
}

static int locate(azure_store *store, account *found, error_report *error)
{
    text_pool *texts = &store->texts;
    const char *container = store->bucket.name;
    int length = (int)strcspn(container, "@");
    if (length == 0)
        return error_set(error, ERROR_INVALID, "the URL does not begin with a container's name");
    if (strchr(store->bucket.prefix, '?') && strstr(store->bucket.prefix, "sig="))
        return error_set(error, ERROR_INVALID,
                         "give a SAS token as AZURE_STORAGE_SAS_TOKEN, and not in the URL");
    if (container[length] && choose_account(texts, container + length + 1, found, error) < 0)
        return -1;
    if (!(store->account = found->name))
        return error_set(
            error, ERROR_INVALID,
            "no Azure storage account is named: set AZURE_STORAGE_ACCOUNT or " CONNECTION_STRING
            ", or write az://%s@ACCOUNT/",
            container);
    if (!found->endpoint && (!*found->name || found->name[strspn(found->name, ACCOUNT_LETTERS)]))
        return error_set(error, ERROR_INVALID,
                         "an Azure storage account's name has only digits and lower-case letters");
    store->container_url = pool_keep(
        texts,
        found->endpoint
            ? text_format(error, "%s/%.*s", found->endpoint, length, container)
            : text_format(error, "%s://%s.blob.%s/%.*s", either(found->protocol, "https"),
                          found->name, either(found->suffix, PUBLIC_SUFFIX), length, container));
    return store->container_url ? 0 : error_no_memory(error);
}

/* The portal gives a token with its '?', or inside a URL. Some tools leave its '+' unescaped. */
static int take_sas(azure_store *store, const char *given, error_report *error)
{
    byte_buffer query = {0};
    if (!strstr(given, "sig=") || strpbrk(given, "#\"'" BLANKS))
        return error_set(error, ERROR_INVALID,
                         "Azure's SAS token is not a whole query, with sig= and no blanks (in a "
                         "shell, it needs quotes around it)");
    for (const char *at = strchr(given, '?') ? strchr(given, '?') + 1 : given; *at; at++) {
        if (buffer_printf(&query, error, *at == '+' ? "%%%X" : "%c", *at) < 0) {
            buffer_free(&query);
            return -1;
        }
    }
    store->sas = pool_keep(&store->texts, (char *)query.data);
    return 0;
}

static int take_credentials(azure_store *store, const account *found, error_report *error)
{
    if (!found->key)
        return found->sas ? take_sas(store, found->sas, error) : azure_find_identity(store, error);
    if (base64_decode(found->key, &store->key, error) < 0 || store->key.size == 0)
        return error_set(error, ERROR_INVALID,
                         "the key of the Azure account %s is not base64: copy all of it, with the "
                         "== at its end",
                         store->account);
    return 0;
}

int azure_configure(bucket_store *bucket, const kv_settings *settings, error_report *error)
{
    azure_store *store = (azure_store *)bucket;
    account found = {0};
    bucket->cloud.http.settings = &store->http;
    cloud_trust_conditions(&bucket->cloud);
    if (transport_settings_load(&store->http, &store->texts, (transport_profile){0}, error) < 0 ||
        read_account(&store->texts, &found, error) < 0 || locate(store, &found, error) < 0 ||
        (!settings->anonymous && take_credentials(store, &found, error) < 0))
        return -1;
    if (store->texts.exhausted)
        return error_no_memory(error);
    return cloud_identify(&bucket->cloud.http,
                          text_format(error, "%s/%s", store->container_url, bucket->prefix), error);
}
