/* Attributes by their values, whatever their types: a char "K" is a string "K", and a float 1 is
 * an integer 1. */
#ifndef TOOLS_H5ZARR_CF_ATTRIBUTE_H
#define TOOLS_H5ZARR_CF_ATTRIBUTE_H

#include "common/buffer.h"

#include <hdf5.h>
#include <stdbool.h>

enum {
    CF_MOST_NUMBERS = 8,
    CF_TEXT_SIZE = 160
};

/* All zeros where there is no such attribute. */
typedef struct cf_attribute {
    long double numbers[CF_MOST_NUMBERS]; /* the first few */
    size_t count;                         /* of all its numbers */
    size_t float_size;                    /* 0 unless they are floats */
    uint64_t digest;                      /* of the whole value; never 0 */
    char text[CF_TEXT_SIZE];              /* its start, with single spaces between words */
} cf_attribute;

MUST_CHECK int cf_attribute_read(hid_t object, const char *name, cf_attribute *attribute,
                                 error_report *error);
/* Gathers the names that attributes such as `coordinates` list. */
MUST_CHECK int cf_attribute_add_words(hid_t object, const char *name, byte_buffer *words,
                                      error_report *error);
/* A path counts as its last name. */
bool cf_words_include(const byte_buffer *words, const char *word);

/* Each replaces an attribute of that name. */
MUST_CHECK int cf_attribute_write(hid_t object, const char *name, hid_t type, const void *values,
                                  hsize_t count, error_report *error);
MUST_CHECK int cf_attribute_write_text(hid_t object, const char *name, const char *text,
                                       error_report *error);
/* It need not exist. */
MUST_CHECK int cf_attribute_delete(hid_t object, const char *name, error_report *error);

#endif
