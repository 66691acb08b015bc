/* A file that may be a zip archive, read from disk and as if it lay behind a URL. */
#include "common/map.h"
#include "fuzzing.h"
#include "storage/kv/cloud/zip/remote_zip.h"
#include "storage/kv/zip/zip.h"

enum {
    LARGEST_ENTRY = 1 << 20
};

static byte_view archive;

static byte_view serve(const char *key)
{
    (void)key;
    return archive;
}

/* Gives a digest of the entry, or 0 if it cannot be read. */
static uint64_t read_entry(kv_store *store, const struct kv_entry *entry)
{
    kv_request suffix = {.operation = KV_GET_SUFFIX, .key = entry->name, .limit = 5};
    kv_request whole = {.operation = KV_GET, .key = entry->name, .limit = LARGEST_ENTRY};
    uint64_t digest = 0;
    require(kv_is_key(entry->name));
    require(entry->size > LARGEST_ENTRY || kv_run(store, &suffix) != KV_ABSENT);
    require(kv_run(store, &whole) != KV_ABSENT);
    if (whole.status == KV_OK) {
        size_t size = entry->size < suffix.limit ? entry->size : suffix.limit;
        require(whole.body.size == entry->size && suffix.status == KV_OK);
        require(views_equal(buffer_view(&suffix.body),
                            (byte_view){whole.body.data + entry->size - size, size}));
        digest = hash_bytes(whole.body.data, whole.body.size);
    }
    kv_request_free(&suffix);
    kv_request_free(&whole);
    return digest;
}

static uint64_t read_entries(kv_store *store)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    uint64_t digest = 0;
    require(kv_run(store, &list) == KV_OK);
    for (size_t i = 0; i < list.listing.count; i++)
        digest = 31 * digest + read_entry(store, &list.listing.entries[i]);
    kv_request_free(&list);
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const kv_settings settings = {0};
    kv_store *server = fuzz_open_server(serve), *remote = server, *local = NULL;
    archive = (byte_view){data, size};
    char *path = text_format(&report, "%s/a.zip", fuzz_put_file("a.zip", archive));
    require(path);
    bool is_found = remote_zip_wrap(&remote, &report) == 0 && remote != server;
    uint64_t digest = is_found ? read_entries(remote) : 0;
    if (kv_open(zip_open, path, KV_READ, &settings, &local, &report) == 0)
        require(read_entries(local) == digest || !is_found);
    require(kv_close(remote, &report) == 0 && kv_close(local, &report) == 0);
    free(path);
    return 0;
}
