#include "keys.h"

#include "storage/kv/resolver/resolver.h"

#include <string.h>

static kv_status run_request(const char *store, kv_mode mode, kv_request *request)
{
    kv_store *keys;
    error_report error;
    if (resolver_open(store, mode, &(kv_settings){.connections = 1}, &keys, &error) < 0)
        fail_msg("%s", error.message);
    kv_status status = kv_run(keys, request);
    if (kv_close(keys, &error) < 0)
        fail_msg("%s", error.message);
    if (status == KV_FAILED)
        fail_msg("%s", request->error.message);
    return status;
}

bool store_has_key(const char *store, const char *key)
{
    return run_request(store, KV_READ, &(kv_request){.operation = KV_STAT, .key = key}) == KV_OK;
}

void store_remove_key(const char *store, const char *key)
{
    assert_int_equal(
        run_request(store, KV_WRITE, &(kv_request){.operation = KV_DELETE, .key = key}), KV_OK);
}

char *store_read_key(const char *store, const char *key, size_t *size)
{
    kv_request request = {.operation = KV_GET, .key = key};
    assert_int_equal(run_request(store, KV_READ, &request), KV_OK);
    assert_int_equal(buffer_append(&request.body, "", 0, &request.error), 0);
    if (size)
        *size = request.body.size;
    return (char *)request.body.data;
}

void store_write_key(const char *store, const char *key, const char *text)
{
    byte_view part = {(const uint8_t *)text, strlen(text)};
    kv_request put = {.operation = KV_PUT, .key = key, .parts = &part, .part_count = 1};
    assert_int_equal(run_request(store, path_exists(store) ? KV_WRITE : KV_CREATE, &put), KV_OK);
}
