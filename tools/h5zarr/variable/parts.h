/* What is known of a join as a whole, and of each source's part in it. */
#ifndef TOOLS_H5ZARR_VARIABLE_PARTS_H
#define TOOLS_H5ZARR_VARIABLE_PARTS_H

#include "cf/coverage.h"
#include "variable/key.h"

typedef void (*join_refusal)(void *context, const error_report *refusal);

typedef enum join_purpose {
    JOIN_CREATES, /* the encodings change, until they hold every source */
    JOIN_APPENDS, /* only their ranges do */
    JOIN_VERIFIES,
} join_purpose;

/* All that is kept of a source. */
typedef struct join_part {
    key_span span;
    char *name;
    hsize_t start; /* in the join. Until that is known, the source's number. */
    hsize_t length;
    bool is_refused;
} join_part;

typedef struct join_plan {
    cf_coverage coverage;
    join_purpose purpose;
    join_variable *variables;
    size_t count;
    join_key key;
    struct source_label *labels;
    size_t label_count;
    size_t label_capacity;
    join_refusal refuse; /* NULL to fail instead */
    void *context;
} join_plan;

/* The steps from `start` to `end`, of parts that follow each other with no gap. */
typedef struct join_run {
    join_part *parts;
    size_t count;
    hsize_t start;
    hsize_t end;
} join_run;

#endif
