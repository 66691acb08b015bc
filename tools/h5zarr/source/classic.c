/* Opening a classic file's outline.
 *
 * netCDF takes longer to make an outline than a small file takes to copy. The files of a series
 * mostly differ only in their number of records and in the values of attributes, so such a file
 * gets the last outline that was made, with those changed. */
#include "source/classic.h"

#include "source/driver.h"
#include "vol/core/report.h"

#include <stdio.h>
#include <stdlib.h>

/* The last outline that netCDF made, and the header that it was made from. */
static struct {
    byte_buffer header;
    byte_buffer image;
    H5O_token_t *tokens;
} last;

hid_t classic_stored_type(hid_t type)
{
    hid_t stored = H5Tcopy(type);
    if (H5Tget_class(stored) == H5T_STRING || H5Tset_order(stored, H5T_ORDER_BE) >= 0)
        return stored;
    report_close_keeping_errors(stored);
    return H5I_INVALID_HID;
}

static bool differ(const uint8_t *header, size_t start, size_t end)
{
    return memcmp(header + start, last.header.data + start, end - start) != 0;
}

/* netCDF gives a meaning to names that begin with an underscore, and composes accented ones. */
static bool is_only_a_value(const char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (name[i] < ' ' || name[i] > '~')
            return false;
    return length > 0 && *name != '_';
}

static bool is_like_last(const classic_file *file, const uint8_t *header)
{
    size_t at = file->dimensions_start;
    if (file->header_size != last.header.size || differ(header, 0, CLASSIC_MAGIC_SIZE))
        return false;
    for (size_t i = 0; i < file->attribute_count; i++) {
        const classic_attribute *attribute = &file->attributes[i];
        if (!is_only_a_value((const char *)header + attribute->name.start, attribute->name.size))
            continue;
        if (differ(header, at, attribute->value.start))
            return false;
        at = attribute->value.start + attribute->value.size;
    }
    return !differ(header, at, file->header_size);
}

static int write_attribute(hid_t owner, const classic_attribute *attribute, const uint8_t *header,
                           error_report *error)
{
    char *name =
        text_format(error, "%.*s", (int)attribute->name.size, header + attribute->name.start);
    if (!name)
        return -1;
    hid_t id = H5Aopen(owner, name, H5P_DEFAULT), type = H5Aget_type(id);
    hid_t stored = classic_stored_type(type);
    int status = H5Awrite(id, stored, header + attribute->value.start) < 0
                     ? error_from_hdf5(error, "attribute %s", name)
                     : 0;
    id_close(stored);
    id_close(type);
    id_close(id);
    free(name);
    return status;
}

static int change_attributes(const classic_file *file, const uint8_t *header, hid_t outline,
                             error_report *error)
{
    for (size_t i = 0; i < file->attribute_count; i++) {
        const classic_attribute *attribute = &file->attributes[i];
        if (!differ(header, attribute->value.start, attribute->value.start + attribute->value.size))
            continue;
        hid_t owner = attribute->owner == 0
                          ? H5Oopen(outline, "/", H5P_DEFAULT)
                          : H5Oopen_by_token(outline, last.tokens[attribute->owner - 1]);
        int status = write_attribute(owner, attribute, header, error);
        id_close(owner);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* netCDF would lengthen a variable only by writing to it. */
static int set_records(const classic_variable *variable, hid_t outline, error_report *error)
{
    hid_t dataset = H5Oopen_by_token(outline, variable->token);
    int status = H5Dset_extent(dataset, variable->shape) < 0
                     ? error_from_hdf5(error, "cannot give a variable its records")
                     : 0;
    id_close(dataset);
    return status;
}

static int open_last(hid_t access_list, hid_t *outline, error_report *error)
{
    /* HDF5 takes two files in memory for one if they have the same name. */
    static unsigned long serial;
    char name[sizeof NAME_OF_NO_FILE + 24];
    (void)snprintf(name, sizeof name, NAME_OF_NO_FILE "%lu", serial++);
    hid_t list = H5Pcopy(access_list);
    bool failed = H5Pset_fapl_core(list, last.image.size, false) < 0 ||
                  H5Pset_file_image(list, last.image.data, last.image.size) < 0 ||
                  (*outline = H5Fopen(name, H5F_ACC_RDWR, list)) < 0;
    int status = failed ? error_from_hdf5(error, "cannot show it as netCDF-4") : 0;
    id_close(list);
    return status;
}

static int replace_last(const classic_file *file, byte_view header, error_report *error)
{
    last.header.size = last.image.size = 0;
    free(last.tokens);
    if (!(last.tokens = calloc(file->count + 1, sizeof *last.tokens)))
        return error_no_memory(error);
    if (classic_make_outline(header, file->count, &last.image, last.tokens, error) < 0)
        return -1;
    return buffer_append(&last.header, header.data, header.size, error);
}

int classic_open(file_bytes *bytes, hid_t access_list, classic_file *file, hid_t *outline,
                 error_report *error)
{
    uint8_t *header = NULL;
    int status = -1;
    if (classic_locate(bytes, file, error) < 0)
        goto done;
    if (!(header = malloc(file->header_size))) {
        status = error_no_memory(error);
        goto done;
    }
    if (bytes_read(bytes, 0, header, file->header_size, false, error) < 0 ||
        (!is_like_last(file, header) &&
         replace_last(file, (byte_view){header, file->header_size}, error) < 0) ||
        open_last(access_list, outline, error) < 0 ||
        change_attributes(file, header, *outline, error) < 0)
        goto done;
    for (size_t i = 0; i < file->count; i++) {
        file->variables[i].token = last.tokens[i];
        if (file->variables[i].has_records && set_records(&file->variables[i], *outline, error) < 0)
            goto done;
    }
    status = 0;
done:
    free(header);
    return status;
}

void classic_free(classic_file *file)
{
    free(file->variables);
    free(file->attributes);
}
