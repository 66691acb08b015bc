#include "storage/model/format/fill.h"

#include "codecs/number.h"
#include "common/encoding.h"
#include "storage/model/format/hints.h"

#include <string.h>

static const char FILL_BYTES[] = "fill_bytes";

byte_view fill_of_netcdf(const zarr_type *type, uint8_t element[sizeof(uint64_t)])
{
    bool is_float = type->kind == ZARR_FLOAT && type->size >= sizeof(float);
    if (!is_float && type->kind != ZARR_INT && type->kind != ZARR_UINT)
        return (byte_view){0};
    number_type number = {"iuf"[type->kind - ZARR_INT], (uint8_t)type -> size, type -> big_endian};
    uint64_t is_long = type->size == sizeof(uint64_t);
    if (is_float)
        number_store(number, element, 0x1.ep+122); /* 9.96921e36 */
    else if (type->kind == ZARR_INT)
        number_store_bits(number, element, (UINT64_C(1) << (8 * type->size - 1)) + 1 + is_long);
    else
        number_store_bits(number, element, UINT64_MAX - is_long);
    return (byte_view){element, type->size};
}

int fill_describe_bits(json *document, const zarr_type *type, int format, byte_view fill,
                       error_report *error)
{
    hints_remove(hints_of(document), FILL_BYTES);
    if (type->size == 0 || fill.size == 0)
        return 0;
    byte_buffer spelt = {0};
    int status = zarr_fill_parse(type, format, json_get(document, "fill_value"), &spelt, error);
    if (status == 0 && !views_equal(buffer_view(&spelt), fill)) {
        json *hints = hints_begin(document, error);
        status = hints ? json_set(hints, FILL_BYTES, json_new_base64(fill), error) : -1;
    }
    buffer_free(&spelt);
    return status;
}

int fill_compare(const zarr_array *array, byte_view a, byte_view b, bool *same, error_report *error)
{
    json *first = NULL, *second = NULL;
    int status = -1;
    if (zarr_fill_to_json(&array->type, array->format, a, &first, error) == 0)
        status = zarr_fill_to_json(&array->type, array->format, b, &second, error);
    *same = status == 0 && json_equal(first, second);
    json_free(first);
    json_free(second);
    return status;
}

/* Leaves the buffer empty unless the hint is one element. */
static int read_element(const json *hint, const zarr_array *array, byte_buffer *element,
                        error_report *error)
{
    int status = json_text(hint) ? base64_decode(json_text(hint), element, error) : 0;
    if (status < 0 || element->size != array->type.size)
        buffer_free(element);
    return status < 0 && error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

int fill_read_hints(const json *hints, zarr_array *array, byte_buffer *own, error_report *error)
{
    if (array->unsupported)
        return 0;
    int status = -1;
    bool fits = false;
    byte_buffer bits = {0};
    byte_view fill = buffer_view(&array->fill);
    if (read_element(json_get(hints, FILL_BYTES), array, &bits, error) < 0 ||
        (bits.size > 0 && fill_compare(array, buffer_view(&bits), fill, &fits, error) < 0))
        goto done;
    if (fits)
        memcpy(array->fill.data, bits.data, bits.size);
    status = read_element(json_get(hints, OWN_FILL), array, own, error);
    if (views_equal(buffer_view(own), fill))
        buffer_free(own);
done:
    buffer_free(&bits);
    return status;
}
