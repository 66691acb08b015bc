/* Comparing values that HDF5 has read. */
#include "variable/variable.h"

#include <math.h>
#include <string.h>

/* One member of each of `count` elements, in two buffers. */
typedef struct column_pair {
    const uint8_t *a;
    const uint8_t *b;
    size_t stride;
    size_t count;
} column_pair;

/* Padding and references are not compared, and a NULL string equals an empty one. */
static bool elements_equal(const model_type *type, const void *a, const void *b, size_t count);

static bool columns_equal(const model_type *type, column_pair columns);

static bool members_equal(const model_type *type, column_pair columns)
{
    for (size_t i = 0; i < type->member_count; i++) {
        size_t offset = type->members[i].offset;
        column_pair member = {columns.a + offset, columns.b + offset, columns.stride,
                              columns.count};
        if (!columns_equal(type->members[i].type, member))
            return false;
    }
    return true;
}

/* Compares variable-length sequences, or arrays, which are treated as sequences of fixed length. */
static bool lists_equal(const model_type *type, column_pair columns)
{
    size_t length = type->size / type->base->size;
    for (size_t i = 0; i < columns.count; i++) {
        hvl_t a = {length, (void *)(columns.a + i * columns.stride)};
        hvl_t b = {length, (void *)(columns.b + i * columns.stride)};
        if (type->kind == TYPE_SEQUENCE) {
            memcpy(&a, a.p, sizeof a);
            memcpy(&b, b.p, sizeof b);
        }
        if (a.len != b.len || !elements_equal(type->base, a.p, b.p, a.len))
            return false;
    }
    return true;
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

static bool columns_equal(const model_type *type, column_pair columns)
{
    if (type->kind == TYPE_COMPOUND)
        return members_equal(type, columns);
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_SEQUENCE)
        return lists_equal(type, columns);
    if (type->kind == TYPE_STRING)
        return strings_equal(columns);
    if (type_has_references(type))
        return true;
    size_t size = type->size;
    if (size == columns.stride)
        return memcmp(columns.a, columns.b, size * columns.count) == 0;
    for (size_t at = 0; at < columns.count * columns.stride; at += columns.stride)
        if (memcmp(columns.a + at, columns.b + at, size) != 0)
            return false;
    return true;
}

static bool elements_equal(const model_type *type, const void *a, const void *b, size_t count)
{
    return count == 0 || columns_equal(type, (column_pair){a, b, type->size, count});
}

static bool means_the_same(const cf_encoding *encoding, const void *a, const void *b)
{
    if (encoding->kind != CF_NUMBER)
        return encoding->kind == CF_TEXT &&
               views_equal(cf_text_of(encoding, a), cf_text_of(encoding, b));
    long double left = cf_number_of(encoding, a), right = cf_number_of(encoding, b);
    return left == right || (isnan(left) && isnan(right));
}

static int explain_difference(const dataset_block *block, size_t index, error_report *error)
{
    hsize_t place[MAX_RANK];
    for (unsigned axis = block->rank; axis-- > 0; index /= block->shape[axis])
        place[axis] = block->start[axis] + index % block->shape[axis];
    error_format(error, ERROR_CORRUPT, "its values differ");
    for (unsigned axis = 0; axis < block->rank; axis++)
        error_format(error, ERROR_CORRUPT, "%s%s%llu%s", error->message, axis ? ", " : " at [",
                     (unsigned long long)place[axis], axis + 1 == block->rank ? "]" : "");
    return -1;
}

int blocks_compare(const join_variable *variable, const block_buffer *a, const block_buffer *b,
                   error_report *error)
{
    size_t count = block_elements(&a->block), size = a->type->size;
    if (elements_equal(a->type, a->elements, b->elements, count))
        return 0;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *left = (uint8_t *)a->elements + i * size;
        const uint8_t *right = (uint8_t *)b->elements + i * size;
        if (!elements_equal(a->type, left, right, 1) &&
            !(variable && means_the_same(&variable->encoding, left, right)))
            return explain_difference(&a->block, i, error);
    }
    return 0;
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
           elements_equal(a->type, a->elements, b->elements, count);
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
