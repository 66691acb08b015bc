#include "cf/attribute.h"

#include "common/map.h"
#include "vol/copy/block.h"
#include "vol/core/report.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static int read_numbers(hid_t id, hid_t type, cf_attribute *attribute, error_report *error)
{
    hid_t space = H5Aget_space(id);
    hssize_t count = H5Sget_simple_extent_npoints(space);
    id_close(space);
    if (count <= 0)
        return 0;
    long double *numbers = calloc((size_t)count, sizeof *numbers);
    if (!numbers)
        return error_no_memory(error);
    int status =
        H5Aread(id, H5T_NATIVE_LDOUBLE, numbers) < 0 ? error_from_hdf5(error, "cannot read it") : 0;
    attribute->count = (size_t)count;
    attribute->float_size = H5Tget_class(type) == H5T_FLOAT ? H5Tget_size(type) : 0;
    for (size_t i = 0; i < attribute->count; i++) {
        double number = isnan(numbers[i]) ? NAN : (double)numbers[i] + 0.0;
        attribute->digest = attribute->digest * 31 + hash_bytes(&number, sizeof number);
        if (i < CF_MOST_NUMBERS)
            attribute->numbers[i] = numbers[i];
    }
    free(numbers);
    return status;
}

static int append_words(byte_buffer *words, const char *text, size_t size, error_report *error)
{
    for (size_t at = 0, end; text && at < size && text[at]; at = end + (end == at)) {
        for (end = at; end < size && text[end] && !isspace((unsigned char)text[end]);)
            end++;
        if (end > at && buffer_printf(words, error, "%s%.*s", words->size ? " " : "",
                                      (int)(end - at), text + at) < 0)
            return -1;
    }
    return 0;
}

static int read_words(hid_t id, byte_buffer *words, error_report *error)
{
    block_buffer value;
    int status = -1;
    if (block_buffer_init(&value, id, error) < 0 || block_read_attribute(id, &value, error) < 0)
        goto done;
    bool is_variable = value.type->kind == TYPE_STRING;
    for (size_t i = 0, size = value.type->size; i < value.block.shape[0]; i++)
        if (append_words(words,
                         is_variable ? ((char **)value.elements)[i]
                                     : (char *)value.elements + i * size,
                         is_variable ? SIZE_MAX : size, error) < 0)
            goto done;
    status = 0;
done:
    block_buffer_free(&value);
    return status;
}

static int read_text(hid_t id, cf_attribute *attribute, error_report *error)
{
    byte_buffer words = {0};
    int status = read_words(id, &words, error);
    if (words.size > 0) {
        snprintf(attribute->text, sizeof attribute->text, "%s", (char *)words.data);
        attribute->digest = hash_bytes(words.data, words.size);
    }
    buffer_free(&words);
    return status;
}

static int read_bytes(hid_t id, cf_attribute *attribute, error_report *error)
{
    block_buffer value;
    int status = block_buffer_init(&value, id, error);
    if (status == 0 && !type_is_variable(value.type) &&
        (status = block_read_attribute(id, &value, error)) == 0)
        attribute->digest = hash_bytes(value.elements, value.block.shape[0] * value.type->size);
    block_buffer_free(&value);
    return status;
}

int cf_attribute_read(hid_t object, const char *name, cf_attribute *attribute, error_report *error)
{
    *attribute = (cf_attribute){0};
    if (H5Aexists(object, name) == 0)
        return 0;
    hid_t id = H5Aopen(object, name, H5P_DEFAULT);
    if (id < 0)
        return error_from_hdf5(error, "cannot open the attribute %s", name);
    hid_t type = H5Aget_type(id);
    H5T_class_t kind = H5Tget_class(type);
    int status = kind == H5T_STRING ? read_text(id, attribute, error)
                 : kind == H5T_INTEGER || kind == H5T_FLOAT
                     ? read_numbers(id, type, attribute, error)
                     : read_bytes(id, attribute, error);
    attribute->digest |= 1;
    id_close(type);
    id_close(id);
    return status < 0 ? error_wrap(error, "attribute %s", name) : 0;
}

int cf_attribute_add_words(hid_t object, const char *name, byte_buffer *words, error_report *error)
{
    if (H5Aexists(object, name) <= 0)
        return 0;
    hid_t id = H5Aopen(object, name, H5P_DEFAULT), type = H5Aget_type(id);
    int status = H5Tget_class(type) == H5T_STRING ? read_words(id, words, error) : 0;
    id_close(type);
    id_close(id);
    return status < 0 ? error_wrap(error, "attribute %s", name) : 0;
}

bool cf_words_include(const byte_buffer *words, const char *word)
{
    const char *start = (const char *)words->data;
    size_t length = strlen(word);
    for (const char *at = start; at && (at = strstr(at, word)); at++)
        if ((at == start || at[-1] == ' ' || at[-1] == '/') && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

int cf_attribute_delete(hid_t object, const char *name, error_report *error)
{
    if (H5Aexists(object, name) != 0 && H5Adelete(object, name) < 0)
        return error_from_hdf5(error, "cannot remove the attribute %s", name);
    return 0;
}

/* No count gives a scalar. */
int cf_attribute_write(hid_t object, const char *name, hid_t type, const void *values,
                       hsize_t count, error_report *error)
{
    if (cf_attribute_delete(object, name, error) < 0)
        return -1;
    hid_t space = count ? H5Screate_simple(1, &count, NULL) : H5Screate(H5S_SCALAR);
    hid_t id = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    int status = id < 0 || H5Awrite(id, type, values) < 0
                     ? error_from_hdf5(error, "cannot write the attribute %s", name)
                     : 0;
    id_close(id);
    id_close(space);
    return status;
}

/* It stays a string if it was one, and is netCDF's char otherwise. */
int cf_attribute_write_text(hid_t object, const char *name, const char *text, error_report *error)
{
    hid_t old = H5Aexists(object, name) > 0 ? H5Aopen(object, name, H5P_DEFAULT) : 0;
    hid_t type = old > 0 ? H5Aget_type(old) : 0;
    bool is_variable = type > 0 && H5Tis_variable_str(type) > 0;
    id_close(old);
    if (!is_variable) {
        id_close(type);
        H5Tset_size(type = H5Tcopy(H5T_C_S1), strlen(text));
    }
    int status =
        cf_attribute_write(object, name, type, is_variable ? (const void *)&text : text, 0, error);
    id_close(type);
    return status;
}
