/* How a stored element and the caller's element become each other. */
#ifndef STORAGE_GATHER_ELEMENT_MAP_H
#define STORAGE_GATHER_ELEMENT_MAP_H

#include "common/buffer.h"

#include <stdbool.h>

typedef enum step_action {
    STEP_COPY,
    STEP_SWAP,           /* reverses 2, 4 or 8 bytes */
    STEP_STORED_FLOAT32, /* the caller's is a double; both in the machine's order */
    STEP_STORED_FLOAT64, /* the caller's is a float; out of range becomes an infinity */
} step_action;

/* One field. Bytes that no step names are left alone, on either side. */
typedef struct element_step {
    step_action action;
    size_t stored_offset;
    size_t stored_size;
    size_t memory_offset;
} element_step;

/* For what steps cannot do. Called on the caller's thread only, with no lock held, for a bounded
 * number of densely packed elements at a time. A stored element of variable size is a byte_view. */
typedef struct element_converter {
    int (*to_memory)(void *context, const void *stored, void *memory, size_t count,
                     error_report *error);
    /* Views that it gives stay valid until its next call. */
    int (*to_stored)(void *context, const void *memory, void *stored, size_t count,
                     error_report *error);
    void *context;
    /* It fills only some of each destination element, so the destination comes holding the current
     * values: the caller's on reading and, for elements of variable size, the stored on writing. */
    bool partial;
    /* Optional. The fields that such a write sets in an element of variable size. */
    const uint8_t *fields;
} element_converter;

/* The fields of an array's elements of variable size. A set of them has a bit for each. */
typedef struct element_fields {
    size_t set_size; /* in bytes */
    /* Appends an element with the `fields` of `from` and the others of `into`. On any thread. */
    int (*merge)(const void *type, const uint8_t *fields, byte_view from, byte_view into,
                 byte_buffer *merged, error_report *error);
    const void *type;
} element_fields;

/* With no steps and no converter the two are the same bytes. With a converter, steps only say which
 * stored bytes a write changes, and none means all. */
typedef struct element_map {
    size_t memory_size;
    const element_step *steps;
    size_t step_count;
    const element_converter *converter;
} element_map;

#endif
