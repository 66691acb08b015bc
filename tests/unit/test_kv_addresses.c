/* Where names and settings lead, as strings: nothing here opens a connection. */
#include "kv_helpers.h"
#include "storage/kv/aws/service.h"
#include "storage/kv/location.h"
#include "storage/kv/remote/address.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void assert_address(const char *name, const char *location, const char *url)
{
    kv_store *store;
    error_report error;
    byte_buffer built = {0};
    assert_int_equal(kv_open(name, &(kv_settings){0}, &store, &error), 0);
    const remote_store *remote = (remote_store *)store;
    assert_string_equal(kv_location(store), location);
    assert_int_equal(address_build(remote, remote->region, "k +", NULL, &built, &error), 0);
    assert_string_equal((char *)built.data, url);
    buffer_free(&built);
    kv_close(store);
}

static void buckets_have_the_addresses_that_their_owners_document(void **state)
{
    assert_address("S3://b//é=/./",
                   "s3://b/é=", "https://b.s3.us-east-1.amazonaws.com/%C3%A9%3D/k%20%2B");
    assert_address("gs://b/a", "gs://b/a", "https://storage.googleapis.com/b/a/k%20%2B");
    setenv("AWS_DEFAULT_REGION", "cn-north-1", 1);
    assert_address("s3://a.b", "s3://a.b", "https://s3.cn-north-1.amazonaws.com.cn/a.b/k%20%2B");
    write_file("config", "[default]\nservices=s\n[services s]\ns3=\n endpoint_url=h:1/\n", 57);
    setenv("AWS_CONFIG_FILE", "config", 1);
    assert_address("s3://b/%20", "s3://b/%20", "https://h:1/b/%2520/k%20%2B");
    assert_address("HTTP://u:p@h/5%/?t=1#f", "http://h/5%25", "http://u:p@h/5%25/k%20%2B?t=1");
}

static void malformed_urls_are_refused(void **state)
{
    static const char *const urls[] = {"s3://",         "s3:///a", "s3://../a", "s3://a@b/c",
                                       "s3://b/a/../c", "http://", "https:///a"};
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        kv_store *store;
        error_report error;
        assert_int_equal(kv_open(urls[i], &(kv_settings){0}, &store, &error), -1);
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

static void assert_leads(const char *name, location_kind kind, const char *target)
{
    location_info info;
    error_report error;
    assert_int_equal(location_inspect(name, &info, &error), 0);
    assert_int_equal(info.kind, kind);
    assert_string_equal(info.target, target);
    assert_int_equal(info.through_pointer, strcmp(name, target) != 0);
    free(info.target);
}

static void a_pointer_file_leads_from_its_own_directory(void **state)
{
    static const char edited[] = "\211HDF\r\n\032\n../d \r\n \n";
    error_report error;
    assert_int_equal(location_make_directory("d", true, &error), 0);
    assert_int_equal(location_write_pointer("d/p", "é b.zarr", &error), 0);
    assert_leads("d/p", LOCATION_MISSING, "d/é b.zarr");
    assert_int_equal(location_write_pointer("d/p", "s3://b/a", &error), 0);
    assert_leads("d/p", LOCATION_URL, "s3://b/a");
    write_file("d/p", edited, sizeof edited - 1);
    assert_leads("d/p", LOCATION_DIRECTORY, "d/../d");

    assert_int_equal(location_write_pointer("loop", "loop", &error), 0);
    assert_int_equal(location_inspect("loop", &(location_info){0}, &error), -1);
    assert_int_equal(location_write_pointer("p", "https://me:hush@h/a", &error), -1);
    assert_int_equal(location_write_pointer("p", "two\nlines", &error), -1);
}

static void an_hdf5_file_is_no_pointer_and_is_not_replaced_by_one(void **state)
{
    error_report error;
    write_file("a.h5", "\211HDF\r\n\032\n\2\10\10", 11);
    assert_leads("a.h5", LOCATION_FILE, "a.h5");
    assert_int_equal(location_write_pointer("a.h5", "b", &error), -1);
    assert_int_equal(error.kind, ERROR_EXISTS);
}

static int clean_slate(void **state)
{
    clearenv();
    setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
    return scratch_enter(state);
}

int main(void)
{
#define clean_test(test) cmocka_unit_test_setup_teardown(test, clean_slate, scratch_leave)
    const struct CMUnitTest tests[] = {
        clean_test(buckets_have_the_addresses_that_their_owners_document),
        clean_test(malformed_urls_are_refused),
        clean_test(sources_of_credentials_rank_as_in_the_aws_tools),
        clean_test(a_containers_token_travels_only_by_tls_or_on_this_host),
        clean_test(a_pointer_file_leads_from_its_own_directory),
        clean_test(an_hdf5_file_is_no_pointer_and_is_not_replaced_by_one),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    kv_shutdown();
    return failed;
}
