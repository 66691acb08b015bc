/* Comparing values that HDF5 has read. */
#include "convert/convert.h"
#include "vol/core/report.h"

#include <string.h>

/* One member of each of `count` elements, in two buffers. */
typedef struct column_pair {
    const uint8_t *a;
    const uint8_t *b;
    size_t stride;
    size_t count;
} column_pair;

static bool columns_equal(hid_t type, column_pair columns);

static bool members_equal(hid_t type, column_pair columns)
{
    bool equal = true;
    for (int i = 0; equal && i < H5Tget_nmembers(type); i++) {
        hid_t member = H5Tget_member_type(type, (unsigned)i);
        size_t offset = H5Tget_member_offset(type, (unsigned)i);
        equal = columns_equal(member, (column_pair){columns.a + offset, columns.b + offset,
                                                    columns.stride, columns.count});
        id_close(member);
    }
    return equal;
}

/* Compares variable-length sequences, or arrays, which are treated as sequences of fixed length. */
static bool lists_equal(hid_t type, bool is_variable, column_pair columns)
{
    hid_t base = H5Tget_super(type);
    bool equal = base >= 0;
    size_t length = equal ? H5Tget_size(type) / H5Tget_size(base) : 0;
    for (size_t i = 0; equal && i < columns.count; i++) {
        hvl_t a = {length, (void *)(columns.a + i * columns.stride)};
        hvl_t b = {length, (void *)(columns.b + i * columns.stride)};
        if (is_variable) {
            memcpy(&a, a.p, sizeof a);
            memcpy(&b, b.p, sizeof b);
        }
        equal = a.len == b.len && elements_equal(base, a.p, b.p, a.len);
    }
    id_close(base);
    return equal;
}

static bool strings_equal(column_pair columns)
{
    for (size_t i = 0; i < columns.count; i++) {
        const char *a, *b;
        memcpy(&a, columns.a + i * columns.stride, sizeof a);
        memcpy(&b, columns.b + i * columns.stride, sizeof b);
        if (strcmp(a ? a : "", b ? b : "") != 0)
            return false;
    }
    return true;
}

static bool columns_equal(hid_t type, column_pair columns)
{
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_COMPOUND)
        return members_equal(type, columns);
    if (kind == H5T_ARRAY || kind == H5T_VLEN)
        return lists_equal(type, kind == H5T_VLEN, columns);
    if (kind == H5T_REFERENCE || kind == H5T_NO_CLASS)
        return kind == H5T_REFERENCE;
    if (H5Tis_variable_str(type) > 0)
        return strings_equal(columns);
    size_t size = H5Tget_size(type);
    if (size == columns.stride)
        return memcmp(columns.a, columns.b, size * columns.count) == 0;
    for (size_t at = 0; at < columns.count * columns.stride; at += columns.stride)
        if (memcmp(columns.a + at, columns.b + at, size) != 0)
            return false;
    return true;
}

bool elements_equal(hid_t type, const void *a, const void *b, size_t count)
{
    return count == 0 || columns_equal(type, (column_pair){a, b, H5Tget_size(type), count});
}

/* Leaves the buffer as zeros where there is no such attribute. References are not read. */
static int read_value(hid_t object, const char *name, block_buffer *value, error_report *error)
{
    if (H5Aexists(object, name) == 0)
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    if (attribute < 0)
        return error_from_hdf5(error, "cannot read the attribute %s", name);
    bool failed =
        block_buffer_init(value, attribute, error) < 0 ||
        (!type_has_references(value->type) && block_read_attribute(attribute, value, error) < 0);
    id_close(attribute);
    return failed ? error_wrap(error, "attribute %s", name) : 0;
}

static bool values_equal(const block_buffer *a, const block_buffer *b)
{
    if (!a->type || !b->type)
        return !a->type && !b->type;
    /* A block that was not read has the length 0. */
    size_t count = a->block.shape[0];
    return H5Tequal(a->type_id, b->type_id) > 0 && count == b->block.shape[0] &&
           elements_equal(a->type_id, a->elements, b->elements, count);
}

int attributes_equal(hid_t a, hid_t b, const char *name, bool *equal, error_report *error)
{
    block_buffer left = {0}, right = {0};
    int status = -1;
    if (read_value(a, name, &left, error) < 0 || read_value(b, name, &right, error) < 0)
        goto done;
    *equal = values_equal(&left, &right);
    status = 0;
done:
    block_buffer_free(&left);
    block_buffer_free(&right);
    return status;
}
