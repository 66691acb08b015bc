#include "kv_helpers.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

byte_view text_view(const char *text)
{
    return (byte_view){(const uint8_t *)text, strlen(text)};
}

kv_store *open_writable(const char *name)
{
    kv_store *store;
    error_report error;
    if (resolver_open(name, KV_CREATE, &(kv_settings){0}, &store, &error) < 0)
        fail_msg("%s", error.message);
    return store;
}

void assert_closes(kv_store *store)
{
    error_report error;
    if (kv_close(store, &error) < 0)
        fail_msg("%s", error.message);
}

int count_open_descriptors(void)
{
    int count = 0;
    for (int file = 0; file < 1024; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

static kv_status run(kv_store *store, kv_request *request)
{
    if (kv_run(store, request) == KV_FAILED)
        fail_msg("%s", request->error.message);
    return request->status;
}

void put_text(kv_store *store, const char *key, const char *text)
{
    byte_view part = text_view(text);
    kv_request put = {.operation = KV_PUT, .key = key, .parts = &part, .part_count = 1};
    assert_int_equal(run(store, &put), KV_OK);
}

void put_each(kv_store *store, const char *const *keys)
{
    for (; *keys; keys++)
        put_text(store, *keys, *keys);
}

void assert_object(kv_store *store, const char *key, const char *expected)
{
    kv_request get = {.operation = KV_GET, .key = key};
    assert_int_equal(run(store, &get), expected ? KV_OK : KV_ABSENT);
    if (expected) {
        assert_int_equal(get.body.size, strlen(expected));
        assert_string_equal((char *)get.body.data, expected);
    }
    kv_request_free(&get);
}

void assert_listing(kv_store *store, kv_operation operation, const char *prefix,
                    const char *expected)
{
    kv_request list = {.operation = operation, .key = prefix};
    byte_buffer text = {0};
    assert_int_equal(run(store, &list), KV_OK);
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        const char *format = entry->is_prefix ? "%s/ " : "%s ";
        if (operation == KV_LIST_ALL)
            format = "%s:%" PRIu64 " ";
        assert_int_equal(buffer_printf(&text, &list.error, format, entry->name, entry->size), 0);
    }
    assert_string_equal(text.data ? (char *)text.data : "", expected);
    buffer_free(&text);
    kv_request_free(&list);
}

kv_decision set_mark(void *context, const byte_view *current, byte_buffer *replacement,
                     error_report *error)
{
    size_t index = *(size_t *)context;
    if (current && index < current->size) {
        ((uint8_t *)current->data)[index] = 'x';
        return KV_CHANGE_EDITED;
    }
    if (current && buffer_append(replacement, current->data, current->size, error) < 0)
        return KV_CHANGE_FAILED;
    while (replacement->size <= index)
        if (buffer_append(replacement, ".", 1, error) < 0)
            return KV_CHANGE_FAILED;
    replacement->data[index] = 'x';
    return KV_CHANGE_REPLACE;
}
