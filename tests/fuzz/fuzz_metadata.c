/* An array's document on the first line, and damage to its chunks after that. */
#include "fuzzing.h"

static void printing_loses_nothing(const json *document)
{
    byte_buffer text = {0};
    require(json_print(document, &text, &report) == 0);
    require(json_printed_size(document) == text.size);
    json *again = fuzz_json(buffer_view(&text));
    require(json_equal(document, again));
    json_free(again);
    buffer_free(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    byte_view input = {data, size};
    json *document = fuzz_json(fuzz_line(&input));
    zarr_array *array = NULL;
    if (document)
        printing_loses_nothing(document);
    if (zarr_array_parse(document, &array, &report) == 0 && !array->unsupported) {
        char key[ZARR_CHUNK_KEY_SIZE];
        uint64_t position[MAX_RANK];
        zarr_chunk_key(array, array->shape, key);
        require(zarr_chunk_key_parse(array, key, position));
        require(memcmp(position, array->shape, array->rank * sizeof *position) == 0);
        fuzz_chunks(array, input);
    }
    zarr_array_free(array);
    json_free(document);
    return 0;
}
