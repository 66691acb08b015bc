/* Where names and settings lead, as strings: nothing here opens a connection. */
#include "common/runtime.h"
#include "kv_helpers.h"
#include "storage/kv/cloud/aws/settings.h"
#include "storage/kv/cloud/service.h"
#include "storage/kv/http/http.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void assert_address(const char *name, const char *location, const char *url)
{
    kv_store *store;
    error_report error;
    http_attempt attempt = {0};
    assert_int_equal(resolver_open(name, KV_READ, &(kv_settings){0}, &store, &error), 0);
    http_call call = {(http_store *)store, "GET", "k +", .attempt = &attempt};
    assert_string_equal(kv_location(store), location);
    assert_int_equal(call.store->provider->address(&call), 0);
    assert_string_equal((char *)attempt.url.data, url);
    buffer_free(&attempt.url);
    assert_closes(store);
}

static void buckets_have_the_addresses_that_their_owners_document(void **state)
{
    assert_address("S3://b//é=/./",
                   "s3://b/é=", "https://b.s3.us-east-1.amazonaws.com/%C3%A9%3D/k%20%2B");
    assert_address("gs://b/a", "gs://b/a", "https://storage.googleapis.com/b/a/k%20%2B");
    setenv("AWS_DEFAULT_REGION", "eusc-de-east-1", 1);
    assert_address("s3://b", "s3://b", "https://b.s3.eusc-de-east-1.amazonaws.eu/k%20%2B");
    setenv("AWS_DEFAULT_REGION", "cn-north-1", 1);
    assert_address("s3://a.b", "s3://a.b", "https://s3.cn-north-1.amazonaws.com.cn/a.b/k%20%2B");
    write_file("config", "[default]\nservices=s\n[services s]\ns3=\n endpoint_url=h:1/\n", 57);
    setenv("AWS_CONFIG_FILE", "config", 1);
    assert_address("s3://b/%20", "s3://b/%20", "https://h:1/b/%2520/k%20%2B");
    assert_address("HTTP://u:p@h/5%/?t=1#f", "http://h/5%25", "http://u:p@h/5%25/k%20%2B?t=1");
}

static void containers_have_the_addresses_that_azure_documents(void **state)
{
    static const char *const connections[][2] = {
        {"AccountName=one;AccountKey=AAAA;EndpointSuffix=core.chinacloudapi.cn",
         "https://one.blob.core.chinacloudapi.cn/c/k%20%2B"},
        {"\"blobendpoint=https://one.example/; SharedAccessSignature=?sp=r&sig=a+b%3D;\"\r",
         "https://one.example/c/k%20%2B?sp=r&sig=a%2Bb%3D"},
        {"UseDevelopmentStorage=true", "http://127.0.0.1:10000/devstoreaccount1/c/k%20%2B"}};
    assert_address("AZ://c@one//é#/", "az://c@one/é#",
                   "https://one.blob.core.windows.net/c/%C3%A9%23/k%20%2B");
    setenv("AZURE_STORAGE_ACCOUNT_NAME", "two", 1);
    assert_address("az://$web", "az://$web", "https://two.blob.core.windows.net/$web/k%20%2B");
    for (size_t i = 0; i < COUNT_OF(connections); i++) {
        setenv("AZURE_STORAGE_CONNECTION_STRING", connections[i][0], 1);
        assert_address("az://c", "az://c", connections[i][1]);
        assert_address("az://c@other.dfs.core.windows.net", "az://c@other.dfs.core.windows.net",
                       "https://other.blob.core.windows.net/c/k%20%2B");
    }
}

/* Google's own provider is the one that goes by generations. */
static void assert_google(bool by_generation, const char *url)
{
    kv_store *store;
    error_report error;
    assert_address("gs://b", "gs://b", url);
    assert_int_equal(resolver_open("gs://b", KV_READ, &(kv_settings){0}, &store, &error), 0);
    assert_int_equal(((http_store *)store)->provider->version_header != NULL, by_generation);
    assert_closes(store);
}

static void the_settings_choose_googles_protocol(void **state)
{
    static const char google[] = "https://storage.googleapis.com/b/k%20%2B";
    setenv("AWS_ACCESS_KEY_ID", "for-another-server", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    assert_google(true, google);
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9", 1);
    assert_google(false, "http://127.0.0.1:9/b/k%20%2B");
    setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json", 1);
    assert_google(true, google);
    unsetenv("AWS_ENDPOINT_URL");
    setenv("AWS_ACCESS_KEY_ID", "GOOG1E", 1);
    assert_google(false, google);
    setenv("STORAGE_EMULATOR_HOST", "localhost:9", 1);
    assert_google(true, "http://localhost:9/b/k%20%2B");
}

static void malformed_urls_are_refused(void **state)
{
    static const char *const urls[] = {"s3://",          "s3:///a",
                                       "s3://../a",      "s3://a@b/c",
                                       "s3://b/a/../c",  "http://",
                                       "https:///a",     "az://c/a",
                                       "az://@one/a",    "az://c@/a",
                                       "az://c@One",     "az://c@one.example.org/a",
                                       "az://c@one@two", "az://c@one/a?sp=r&sig=1"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        kv_store *store;
        error_report error;
        assert_int_equal(resolver_open(urls[i], KV_READ, &(kv_settings){0}, &store, &error), -1);
        assert_int_equal(error.kind, ERROR_INVALID);
    }
}

static void assert_source(source_kind kind, const char *url)
{
    aws_settings settings;
    error_report error;
    assert_int_equal(aws_settings_load(&settings, SEARCH_ALL, &error), 0);
    assert_int_equal(settings.sources->kind, kind);
    assert_string_equal(settings.sources->url ? settings.sources->url : "", url);
    aws_settings_free(&settings);
}

static void sources_of_credentials_rank_as_in_the_aws_tools(void **state)
{
    assert_source(SOURCE_NONE, "");
    unsetenv("AWS_EC2_METADATA_DISABLED");
    assert_source(SOURCE_INSTANCE, "http://169.254.169.254");
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/c", 1);
    assert_source(SOURCE_CONTAINER, "http://169.254.170.2/v2/c");
    assert_int_equal(mkdir(".aws", 0777), 0);
    write_file(".aws/config", "[default]\nregion=eu-west-2\ncredential_process=x", 47);
    setenv("HOME", ".", 1);
    assert_source(SOURCE_PROCESS, "");
    setenv("AWS_WEB_IDENTITY_TOKEN_FILE", "token", 1);
    setenv("AWS_ROLE_ARN", "role", 1);
    assert_source(SOURCE_WEB_IDENTITY, "https://sts.eu-west-2.amazonaws.com/");
    setenv("AWS_ACCESS_KEY_ID", "id", 1);
    setenv("AWS_SECRET_ACCESS_KEY", "secret", 1);
    assert_source(SOURCE_KEYS, "");
}

static void a_containers_token_travels_only_by_tls_or_on_this_host(void **state)
{
    assert_true(service_is_private("https://example.org/c"));
    assert_true(service_is_private("http://127.0.0.2:80/c"));
    assert_true(service_is_private("http://[::1]/c"));
    assert_false(service_is_private("http://127.0.0.1.example.org/c"));
    assert_false(service_is_private("http://localhost@example.org/c"));
}

static void assert_leads(const char *name, resolved_kind kind, const char *target)
{
    resolved_name info;
    error_report error;
    assert_int_equal(resolver_inspect(name, &info, &error), 0);
    assert_int_equal(info.kind, kind);
    assert_string_equal(info.target, target);
    assert_int_equal(info.is_pointer, strcmp(name, target) != 0);
    free(info.target);
}

static void a_pointer_file_leads_from_its_own_directory(void **state)
{
    static const char edited[] = "\211HDF\r\n\032\n../d \r\n \n";
    error_report error;
    assert_int_equal(mkdir("d", 0777), 0);
    assert_int_equal(resolver_write_pointer("d/p", "d/é b.zarr", &error), 0);
    assert_leads("d/p", RESOLVED_NOTHING, "d/é b.zarr");
    assert_int_equal(resolver_write_pointer("d/p", "s3://b/a", &error), 0);
    assert_leads("d/p", RESOLVED_STORE, "s3://b/a");
    write_file("d/p", edited, sizeof edited - 1);
    assert_leads("d/p", RESOLVED_STORE, "d/../d");

    assert_int_equal(resolver_write_pointer("loop", "loop", &error), -1);
    char *absolute = resolver_locate("loop", &(kv_settings){0}, &error);
    assert_int_equal(resolver_write_pointer(absolute, absolute, &error), -1);
    assert_contains(error.message, "cannot point to itself");
    free(absolute);
    write_file("loop", "\211HDF\r\n\032\nloop", 12);
    assert_int_equal(resolver_inspect("loop", &(resolved_name){0}, &error), -1);
    assert_int_equal(resolver_write_pointer("p", "https://me:hush@h/a", &error), -1);
    assert_int_equal(resolver_write_pointer("p", "two\nlines", &error), -1);
}

static void an_hdf5_file_is_no_pointer_and_is_not_replaced_by_one(void **state)
{
    error_report error;
    write_file("a.h5", "\211HDF\r\n\032\n\2\10\10", 11);
    assert_leads("a.h5", RESOLVED_FILE, "a.h5");
    assert_int_equal(resolver_write_pointer("a.h5", "b", &error), -1);
    assert_int_equal(error.kind, ERROR_EXISTS);
}

static kv_identity identify(const char *name)
{
    kv_identity identity;
    error_report error;
    assert_int_equal(resolver_identify(name, &(kv_settings){0}, &identity, &error), 0);
    return identity;
}

static void a_url_is_known_by_its_endpoint_place_and_query(void **state)
{
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9", 1);
    kv_identity first = identify("s3://b/a");
    assert_false(kv_identity_equal(first, identify("s3://b/a2")));
    assert_false(kv_identity_equal(first, identify("s3://c/a")));
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9/", 1);
    setenv("AWS_REGION", "eu-west-1", 1);
    assert_true(kv_identity_equal(first, identify("S3://b//a/")));
    setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:10", 1);
    assert_false(kv_identity_equal(first, identify("s3://b/a")));

    first = identify("http://127.0.0.1:9/a?v=1");
    assert_true(kv_identity_equal(first, identify("http://127.0.0.1:9/a/?v=1#f")));
    assert_false(kv_identity_equal(first, identify("http://127.0.0.1:9/a?v=2")));
}

static void a_directory_is_known_by_its_inode(void **state)
{
    error_report error;
    kv_store *store = open_writable("a");
    assert_int_equal(rename("a", "b") | mkdir("a", 0777), 0);
    assert_int_equal(resolver_write_pointer("p", "b", &error), 0);
    assert_true(kv_identity_equal(kv_identity_of(store), identify("p")));
    assert_false(kv_identity_equal(kv_identity_of(store), identify("a")));
    assert_false(kv_identity_equal(kv_identity_of(store), identify("nothing")));
    assert_closes(store);
}

static void assert_refused(const char *name, kv_mode mode, error_kind kind)
{
    kv_store *store;
    error_report error;
    assert_int_equal(resolver_open(name, mode, &(kv_settings){0}, &store, &error), -1);
    assert_int_equal(error.kind, kind);
}

static int empty_store(kv_store *store, bool is_writable, void *context, bool *holds_others,
                       error_report *error)
{
    *holds_others = false;
    return is_writable ? kv_delete_prefix(store, "", error) : 0;
}

static void only_replacing_takes_the_place_of_a_file(void **state)
{
    kv_store *store;
    error_report error;
    write_file("f", "text", 4);
    assert_refused("none", KV_READ, ERROR_NOT_FOUND);
    assert_refused("none", KV_WRITE, ERROR_NOT_FOUND);
    assert_refused("f", KV_WRITE, ERROR_NOT_FOUND);
    assert_refused("f", KV_CREATE, ERROR_EXISTS);
    assert_refused("f", KV_JOIN, ERROR_EXISTS);
    assert_int_equal(resolver_open("f", KV_REPLACE, &(kv_settings){0}, &store, &error), 0);
    put_text(store, "a/k", "x");
    assert_closes(store);
    assert_leads("f", RESOLVED_STORE, "f");

    assert_int_equal(resolver_write_pointer("p", "f", &error), 0);
    assert_int_equal(resolver_destroy("p", &(kv_settings){0}, empty_store, NULL, &error), 0);
    assert_false(path_exists("f") || path_exists("p"));
}

static void a_flush_reports_a_log_that_lost_lines(void **state)
{
    error_report error;
    setenv("VOL_ZARR_LOG", "/dev/full", 1);
    kv_store *store = open_writable("a");
    put_text(store, "k", "x");
    assert_int_equal(kv_flush(store, &error), -1);
    assert_contains(error.message, "VOL_ZARR_LOG=/dev/full: No space left");
    assert_int_equal(kv_flush(store, &error), 0);
    assert_object(store, "k", "x");
    assert_int_equal(kv_close(store, &error), -1);
    runtime_shutdown();
}

static int clean_slate(void **state)
{
    clearenv();
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential", 1);
    setenv("NO_GCE_CHECK", "true", 1);
    return scratch_enter(state);
}

int main(void)
{
#define clean_test(test) cmocka_unit_test_setup_teardown(test, clean_slate, scratch_leave)
    const struct CMUnitTest tests[] = {
        clean_test(buckets_have_the_addresses_that_their_owners_document),
        clean_test(containers_have_the_addresses_that_azure_documents),
        clean_test(the_settings_choose_googles_protocol),
        clean_test(malformed_urls_are_refused),
        clean_test(sources_of_credentials_rank_as_in_the_aws_tools),
        clean_test(a_containers_token_travels_only_by_tls_or_on_this_host),
        clean_test(a_pointer_file_leads_from_its_own_directory),
        clean_test(an_hdf5_file_is_no_pointer_and_is_not_replaced_by_one),
        clean_test(a_url_is_known_by_its_endpoint_place_and_query),
        clean_test(a_directory_is_known_by_its_inode),
        clean_test(only_replacing_takes_the_place_of_a_file),
        clean_test(a_flush_reports_a_log_that_lost_lines),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    runtime_shutdown();
    return failed;
}
