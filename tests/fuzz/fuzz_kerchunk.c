/* A file that may hold kerchunk's references. Where it is cut into pieces must not matter. */
#include "common/arithmetic.h"
#include "fuzzing.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/reference/kerchunk/table.h"

static byte_view file;

static byte_view serve(const char *key)
{
    return *key ? (byte_view){0} : file;
}

static int parse_in_pieces(size_t step, reference_table *table)
{
    size_t start = 0, end = 0;
    do {
        end = lesser(end + step, file.size);
        byte_view text = {file.data + start, end - start};
        if (table_parse(table, &text, end == file.size, &report) < 0)
            return -1;
        start = end - text.size;
    } while (end < file.size);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    reference_table whole = {0}, cut = {0};
    file = (byte_view){data, size};
    int status = parse_in_pieces(size, &whole);
    require(parse_in_pieces(1 + size % 7 + size / 64, &cut) == status);
    require(status < 0 || (whole.count == cut.count &&
                           views_equal(buffer_view(&whole.text), buffer_view(&cut.text))));
    table_free(&whole);
    table_free(&cut);

    kv_store *server = fuzz_open_server(serve), *store = server;
    if (kerchunk_wrap(&store, fuzz_no_opener, &report) == 0 && store != server)
        fuzz_read_references(store);
    require(kv_close(store, &report) == 0);
    return 0;
}
