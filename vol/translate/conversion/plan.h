/* A conversion as a tree that follows the stored type. Compounds, arrays and variable-length data
 * are taken apart here; only the leaves that no step can convert go to H5Tconvert. */
#ifndef VOL_TRANSLATE_CONVERSION_PLAN_H
#define VOL_TRANSLATE_CONVERSION_PLAN_H

#include "storage/gather/element_map.h"
#include "vol/translate/reference/reference.h"

typedef enum plan_action {
    PLAN_SKIP, /* a member that the memory type lacks */
    PLAN_STEP,
    PLAN_LIBRARY,
    PLAN_UNPACKED, /* a record that H5Tconvert takes whole: stored to declared, and that to memory
                    */
    PLAN_MEMBERS,
    PLAN_ARRAY,
    PLAN_STRING,
    PLAN_SEQUENCE,
    PLAN_REFERENCE,
} plan_action;

/* Borrows its types. */
typedef struct conversion_plan {
    plan_action action;
    const model_type *declared;
    const model_type *stored; /* the same, as packing has laid it out */
    const model_type *memory;
    size_t stored_offset; /* both within the compound that this is a member of */
    size_t memory_offset;
    step_action step;
    hid_t stored_id; /* of PLAN_LIBRARY; 0 until made */
    hid_t memory_id;
    bool swaps; /* `stored_id` has the declared byte order, and packing has changed that */
    struct conversion_plan *parts; /* one for each stored member, or one for the base */
    size_t part_count;
    bool fills_memory;
    bool fills_stored;
    byte_buffer zeros; /* for value_expand */
} conversion_plan;

/* What one transfer's conversions share. */
typedef struct conversion_context {
    bool writing;
    hid_t transfer_list;
    bool has_callback; /* for values that do not convert exactly */
    H5MM_allocate_t allocate;
    void *allocate_data;
    bool stores_null_as_empty; /* Zarr readers would see a NULL string as a NUL character */
    bool skips_references;
    reference_context references;
    byte_buffer scratch;
} conversion_context;

/* Fills a zeroed plan, which needs plan_clear even after a failure. */
MUST_CHECK int plan_build(const conversion_context *context, const model_type *stored,
                          const model_type *memory, conversion_plan *plan, error_report *error);
void plan_clear(conversion_plan *plan);

/* Whether HDF5 would convert between them with a function that is not its own. */
bool conversion_is_registered(const model_type *from, const model_type *to);

typedef struct step_list {
    element_step *steps;
    size_t count;
    size_t capacity;
} step_list;

/* Whether a modest number of steps does all that the plan does. */
bool plan_is_steps(const conversion_plan *plan);
/* For a fixed-size stored type. Where the plan is not steps, they only cover its stored bytes. */
MUST_CHECK int plan_list_steps(const conversion_plan *plan, step_list *list, error_report *error);

/* For a variable stored type: the set of fields that a write changes, from malloc. */
MUST_CHECK uint8_t *plan_list_fields(const conversion_plan *plan, error_report *error);

/* Converts `count` dense elements of a fixed-size stored type, in the context's direction. Bytes
 * that the plan does not name are left alone. */
MUST_CHECK int plan_run_fixed(conversion_context *context, const conversion_plan *plan,
                              const void *source, void *destination, size_t count,
                              error_report *error);

/* One element of a variable stored type. */
MUST_CHECK int plan_read_variable(conversion_context *context, conversion_plan *plan,
                                  byte_view stored, uint8_t *memory, error_report *error);
/* Appends it. Members that the memory type lacks are taken from `current`. */
MUST_CHECK int plan_write_variable(conversion_context *context, conversion_plan *plan,
                                   const uint8_t *memory, byte_view current, byte_buffer *stored,
                                   error_report *error);

/* Data transforms (H5Pset_data_transform), which work on elements of the memory type. */

/* Of the list's expression; 0 when it has none. */
size_t transform_length(hid_t transfer_list);
/* Gives the list's expression, from malloc, or NULL when it has none. */
MUST_CHECK int transform_find(hid_t transfer_list, char **expression, error_report *error);
/* The two buffers may be the same. */
MUST_CHECK int transform_apply(const char *expression, hid_t type_id, const void *source,
                               void *destination, size_t count, error_report *error);

#endif
