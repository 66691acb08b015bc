/* Reading the references, and answering requests from them. */
#include "common/arithmetic.h"
#include "common/limits.h"
#include "storage/kv/reference/decompress.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/reference/kerchunk/table.h"

#include <errno.h>
#include <stdlib.h>

enum {
    PIECE_SIZE = 1 << 20,
    REMOTE_PIECE_SIZE = 16 << 20, /* at least, after the first */
    REMOTE_PIECES = 3,
};

typedef struct kerchunk_store {
    reference_store references;
    reference_table table;
} kerchunk_store;

static kv_status list(const kerchunk_store *store, kv_request *request)
{
    const reference_table *table = &store->table;
    size_t length = strlen(request->key);
    for (size_t i = table_search(table, request->key);
         i < table->count && strncmp(table_key(table, i), request->key, length) == 0; i++)
        if (reference_list(&store->references, request, table_key(table, i),
                           table->entries[i].size) < 0)
            return KV_FAILED;
    return KV_OK;
}

static void get(kerchunk_store *store, kv_request *request)
{
    const reference_table *table = &store->table;
    size_t index = table_search(table, request->key);
    if (index == table->count || strcmp(table_key(table, index), request->key) != 0) {
        reference_serve(&store->references, request, NULL);
        return;
    }
    const table_entry *entry = &table->entries[index];
    const uint8_t *target = table->text.data + entry->target;
    byte_buffer location = {0};
    if (entry->offset == TABLE_INLINE)
        reference_serve(&store->references, request,
                        &(chunk_reference){REFERENCE_INLINE, .bytes = {target, entry->size}});
    else if (table_expand(table, (const char *)target, &location, &request->error) < 0)
        kv_finish(&store->references.base, request, KV_FAILED);
    else
        reference_serve(&store->references, request,
                        &(chunk_reference){REFERENCE_OUTSIDE, buffer_view(&location),
                                           .offset = entry->offset, .size = entry->size});
    buffer_free(&location);
}

static void start(kv_store *store, kv_request *request)
{
    if (request->operation == KV_LIST || request->operation == KV_LIST_ALL)
        kv_finish(store, request, list((kerchunk_store *)store, request));
    else
        get((kerchunk_store *)store, request);
}

static int describe(kv_store *store, json *facts, error_report *error)
{
    (void)store;
    return json_set(facts, "container", json_new_text("kerchunk"), error);
}

static void free_store(kerchunk_store *store)
{
    reference_clear(&store->references);
    table_free(&store->table);
    free(store);
}

static void destroy(kv_store *store)
{
    kv_store *home = ((reference_store *)store)->home;
    free_store((kerchunk_store *)store);
    (void)kv_close(home, ERROR_IGNORED); /* nothing was written */
}

static int read_next(kv_store *home, kv_request *piece, error_report *error)
{
    uint64_t size = piece->object_size;
    piece->condition = *piece->version.tag ? KV_IF_VERSION : KV_ALWAYS;
    buffer_free(&piece->body);
    if (kv_run_all(home, piece, 1, error) < 0)
        return -1;
    if (piece->status != KV_OK || piece->object_size != size)
        return error_set(error, ERROR_IO, "it was changed while being read");
    return 0;
}

/* `piece` has the file's start. Each further one starts with the member that the last cut off. */
static int read_table(kv_store *home, kv_request *piece, reference_table *table,
                      error_report *error)
{
    uint64_t usual = kv_capabilities_of(home).has_latency
                         ? greater(REMOTE_PIECE_SIZE, piece->object_size / REMOTE_PIECES)
                         : PIECE_SIZE;
    for (;;) {
        byte_view text = buffer_view(&piece->body);
        bool is_last = piece->offset + piece->limit >= piece->object_size;
        if (piece->offset == 0)
            kerchunk_skip_mark(&text);
        if (table_parse(table, &text, is_last, error) < 0)
            return -1;
        if (is_last)
            return 0;
        if (text.size > MAX_DOCUMENT_SIZE)
            return error_set(error, ERROR_CORRUPT,
                             "its JSON is malformed, or has a value past the limit of 256 MiB");
        if (piece->body.size < piece->limit)
            return error_set(error, ERROR_IO, "the server sent less of it than was asked for");
        piece->offset += piece->body.size - text.size;
        piece->limit = greater(usual, 2 * text.size);
        if (read_next(home, piece, error) < 0)
            return -1;
    }
}

static int read_compressed(kv_store *home, kv_request *piece, reference_table *table,
                           error_report *error)
{
    byte_buffer plain = {0};
    int status = -1;
    piece->operation = KV_GET;
    piece->limit = MAX_DECOMPRESSED_SIZE;
    if ((piece->body.size < piece->object_size && read_next(home, piece, error) < 0) ||
        reference_decompress(buffer_view(&piece->body), MAX_DECOMPRESSED_SIZE, &plain, error) < 0)
        goto done;
    byte_view text = buffer_view(&plain);
    kerchunk_skip_mark(&text);
    status = table_parse(table, &text, true, error);
done:
    buffer_free(&plain);
    return status;
}

static int load(kv_store **home, kv_request *piece, url_opener_finder find_opener,
                error_report *error)
{
    static const kv_backend backend = {.capabilities = reference_capabilities,
                                       .identity = reference_identity,
                                       .start = start,
                                       .destroy = destroy,
                                       .describe = describe};
    if ((*home)->is_writable)
        return reference_refuse_writing(kv_location(*home), KERCHUNK_TITLE, error);
    kerchunk_store *store = calloc(1, sizeof *store);
    if (!store)
        return error_no_memory(error);
    bool is_compressed = kerchunk_is_compressed(buffer_view(&piece->body));
    if ((is_compressed ? read_compressed : read_table)(*home, piece, &store->table, error) < 0) {
        error_prepend(error, "cannot read the references in %s", kv_location(*home));
    } else if (reference_init(&store->references, &backend, *home, piece->version.tag, find_opener,
                              error) == 0) {
        *home = reference_adopt(&store->references);
        return 0;
    }
    free_store(store);
    return -1;
}

int kerchunk_wrap(kv_store **store, url_opener_finder find_opener, error_report *error)
{
    kv_request piece = {KV_GET_RANGE, "", .limit = PIECE_SIZE, .is_step = true};
    int status = 0;
    /* Many a server forbids a name that has no object, or that is a directory. */
    if (kv_run(*store, &piece) == KV_FAILED && piece.error.system_code != EACCES) {
        *error = piece.error;
        status = -1;
    } else if (piece.status == KV_OK && kerchunk_is_head(buffer_view(&piece.body))) {
        status = load(store, &piece, find_opener, error);
    }
    kv_request_free(&piece);
    return status;
}
