/* The key of a join: the variable that tells its steps apart. That is the dimension's coordinate
 * or, where it has none, a variable of times such as WRF's `Times`. */
#ifndef TOOLS_H5ZARR_VARIABLE_KEY_H
#define TOOLS_H5ZARR_VARIABLE_KEY_H

#include "variable/variable.h"

typedef struct join_key {
    const join_variable *variable; /* NULL where there is none */
    bool is_coordinate;
    bool is_labels; /* text that is no date, and so has no order */
} join_key;

MUST_CHECK int key_choose(const convert_source *reference, const char *dimension, join_key *key,
                          error_report *error);

/* Gives each step as a number: its decoded value, a date's digits or a label's hash. */
typedef struct key_reader {
    cf_encoding encoding;
    hid_t id;
    bool is_labels;
    dataset_block whole;
    hsize_t width; /* how many steps are read at once */
    block_buffer window;
} key_reader;

enum {
    KEY_SCAN_WIDTH = 4096
};

/* The reader needs key_close after a failure too, and all zeros may be closed. */
MUST_CHECK int key_open(hid_t file, const char *path, bool is_labels, hsize_t width,
                        key_reader *reader, error_report *error);
void key_close(key_reader *reader);
/* NaN for a step that is missing, or past the variable's end. */
MUST_CHECK int key_read(key_reader *reader, hsize_t step, long double *value, error_report *error);

/* Where a source lies in the order of its key. */
typedef struct key_span {
    long double first; /* the earliest, unless the key is a coordinate */
    long double last;
    hsize_t first_step;
    int direction; /* 1 or -1 for a coordinate of several steps, and otherwise 0 */
} key_span;

/* For a coordinate. Fails unless `length` steps strictly increase or strictly decrease, which gives
 * 1 or -1. A single step gives 0. */
MUST_CHECK int key_find_direction(key_reader *reader, hsize_t length, int *direction,
                                  error_report *error);
/* For times that are no coordinate, and so may repeat, be missing or come in any order. */
MUST_CHECK int key_find_earliest(key_reader *reader, hsize_t length, key_span *span,
                                 error_report *error);
/* The last of `length` steps that is not missing, or NaN. */
MUST_CHECK int key_read_last(key_reader *reader, hsize_t length, long double *value,
                             error_report *error);
/* Looks at `*step` first. Then it bisects or, with no direction, reads all. Gives `length` where
 * no step has the value. */
MUST_CHECK int key_find(key_reader *reader, hsize_t length, int direction, long double value,
                        hsize_t *step, error_report *error);

#endif
