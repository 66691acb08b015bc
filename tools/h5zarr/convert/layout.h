/* The extent, chunks and filters that a dataset's copy gets. */
#ifndef TOOLS_H5ZARR_CONVERT_LAYOUT_H
#define TOOLS_H5ZARR_CONVERT_LAYOUT_H

#include "convert/convert.h"

typedef struct chunk_rule {
    char *dimension;
    hsize_t length;
    bool was_used;
} chunk_rule;

/* What the user asked for. */
typedef struct layout_choices {
    chunk_rule *chunk_rules;
    size_t chunk_rule_count;
} layout_choices;

/* Reads "time=365,lat=50". */
MUST_CHECK int layout_parse_chunks(const char *text, layout_choices *choices, error_report *error);
void layout_free(layout_choices *choices);
/* Fails for a rule whose dimension the first source lacks. */
MUST_CHECK int layout_check_chunks(convert_job *job, error_report *error);
MUST_CHECK int layout_adjust(void *job, hid_t original, hid_t space, hid_t list,
                             error_report *error);

#endif
