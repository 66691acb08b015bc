/* A repository's entry point, snapshot and manifest, with a separator between them. */
#include "fuzzing.h"
#include "storage/kv/reference/icechunk/icechunk.h"

static const char SEPARATOR[] = "\n--next--\n";
static byte_view entry, snapshot, manifest;

static byte_view take_file(byte_view *input)
{
    const uint8_t *end = memmem(input->data, input->size, SEPARATOR, strlen(SEPARATOR));
    byte_view file = {input->data, end ? (size_t)(end - input->data) : input->size};
    size_t taken = file.size + (end ? strlen(SEPARATOR) : 0);
    *input = (byte_view){input->data + taken, input->size - taken};
    return file;
}

static byte_view serve(const char *key)
{
    if (strncmp(key, "snapshots/", strlen("snapshots/")) == 0)
        return snapshot;
    if (strncmp(key, "manifests/", strlen("manifests/")) == 0)
        return manifest;
    return entry; /* which also serves as any file of chunks */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    byte_view input = {data, size};
    entry = take_file(&input);
    snapshot = take_file(&input);
    manifest = input;
    kv_store *server = fuzz_open_server(serve), *store = server;
    if (icechunk_wrap(&store, NULL, fuzz_no_opener, &report) == 0 && store != server)
        fuzz_read_references(store);
    require(kv_close(store, &report) == 0);
    return 0;
}
