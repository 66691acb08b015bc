/* Comparing values that HDF5 has read. */
#include "convert/convert.h"
#include "vol/report.h"

#include <stdlib.h>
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
        convert_close(member);
    }
    return equal;
}

/* An array is taken as a sequence that lies in place. */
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
    convert_close(base);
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

bool type_holds_references(hid_t type)
{
    return H5Tdetect_class(type, H5T_REFERENCE) > 0;
}

typedef struct attribute_value {
    hid_t type;
    hid_t space;
    size_t count;
    void *elements;
} attribute_value;

/* Leaves the value as zeros where there is no such attribute. */
static int read_value(hid_t object, const char *name, attribute_value *value, error_report *error)
{
    if (H5Aexists(object, name) == 0)
        return 0;
    hid_t attribute = H5Aopen(object, name, H5P_DEFAULT);
    bool succeeded = attribute >= 0 && (value->type = H5Aget_type(attribute)) >= 0 &&
                     (value->space = H5Aget_space(attribute)) >= 0;
    if (succeeded && !type_holds_references(value->type)) {
        value->count = (size_t)H5Sget_simple_extent_npoints(value->space);
        value->elements = calloc(value->count + 1, H5Tget_size(value->type));
        succeeded = value->elements && H5Aread(attribute, value->type, value->elements) >= 0;
    }
    int status = succeeded ? 0 : error_from_hdf5(error, "cannot read the attribute %s", name);
    convert_close(attribute);
    return status;
}

static void clear_value(attribute_value *value)
{
    if (value->elements)
        H5Treclaim(value->type, value->space, H5P_DEFAULT, value->elements);
    free(value->elements);
    convert_close(value->space);
    convert_close(value->type);
}

int attributes_equal(hid_t a, hid_t b, const char *name, bool *equal, error_report *error)
{
    attribute_value left = {0}, right = {0};
    int status = read_value(a, name, &left, error);
    if (status == 0)
        status = read_value(b, name, &right, error);
    *equal = !left.type && !right.type;
    if (status == 0 && left.type && right.type)
        *equal = H5Tequal(left.type, right.type) > 0 && left.count == right.count &&
                 elements_equal(left.type, left.elements, right.elements, left.count);
    clear_value(&left);
    clear_value(&right);
    return status;
}
