/* A type on the first line, read as Zarr 2's, Zarr 3's and a hint's; a value on the second. */
#include "fuzzing.h"
#include "storage/model/value/value.h"

enum {
    LARGEST_ELEMENT = 1 << 16
};

static void a_fill_value_can_be_written_back(const zarr_type *type, int format, const json *value)
{
    byte_buffer element = {0}, again = {0};
    json *spelt = NULL;
    if (zarr_fill_parse(type, format, value, &element, &report) == 0) {
        require(zarr_fill_to_json(type, format, buffer_view(&element), &spelt, &report) == 0);
        require(zarr_fill_parse(type, format, spelt, &again, &report) == 0 || format == 3);
    }
    json_free(spelt);
    buffer_free(&element);
    buffer_free(&again);
}

static void try_zarr_type(const json *spelling, int format, const json *value)
{
    zarr_type type, again = {0};
    json *spelt = NULL;
    model_type *shown = NULL;
    if (zarr_type_parse(spelling, format, true, &type, &report) == 0 && type.kind != ZARR_UNKNOWN) {
        require(zarr_type_to_json(&type, format, &spelt, &report) == 0);
        require(zarr_type_parse(spelt, format, true, &again, &report) == 0);
        require(again.kind == type.kind && again.size == type.size);
        if (type_from_zarr(&type, &shown, &report) == 0)
            require(type_stored_size(shown) == type.size);
        if (type.size <= LARGEST_ELEMENT)
            a_fill_value_can_be_written_back(&type, format, value);
    }
    type_release(shown);
    json_free(spelt);
    zarr_type_clear(&type);
    zarr_type_clear(&again);
}

static void try_hinted_type(const json *description, const json *value)
{
    model_type *type = NULL, *again = NULL;
    json *described = NULL, *spelt = NULL;
    if (type_from_json(description, &type, &report) < 0)
        return;
    require(type_to_json(type, &described, &report) == 0);
    require(type_from_json(described, &again, &report) == 0 && type_equal(type, again));

    type_in_zarr mapped = {0};
    if (type_to_zarr(type, 2, true, &mapped, &report) == 0)
        zarr_type_clear(&mapped.type);
    value_list list = {0};
    model_space scalar = {0};
    if (type->size <= LARGEST_ELEMENT && value_from_json(type, &scalar, value, &list, &report) == 0)
        require(value_to_json(type, &scalar, value_list_elements(&list), &spelt, NULL, &report) ==
                0);
    value_list_free(&list);
    json_free(spelt);
    json_free(described);
    type_release(type);
    type_release(again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    byte_view input = {data, size};
    json *type = fuzz_json(fuzz_line(&input)), *value = fuzz_json(input);
    try_zarr_type(type, 2, value);
    try_zarr_type(type, 3, value);
    try_hinted_type(type, value);
    json_free(type);
    json_free(value);
    return 0;
}
