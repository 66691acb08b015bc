/* Matching sources against the reference: what a new join, an append and a verification share. */
#ifndef TOOLS_H5ZARR_CONVERT_SURVEY_H
#define TOOLS_H5ZARR_CONVERT_SURVEY_H

#include "cf/coverage.h"
#include "convert/join.h"
#include "convert/key.h"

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

/* survey.c */

/* Gives the job its plan, and a part for each source. It needs join_free after a failure too. */
MUST_CHECK int survey_start(convert_job *job, join_purpose purpose, join_refusal refuse,
                            void *context, error_report *error);
/* Reports the error and gives 0, or fails with it. The part, which may be NULL, is left out. */
MUST_CHECK int survey_refuse(const convert_job *job, join_part *part, error_report *error);
/* Checks each source, and fills in its part. */
MUST_CHECK int survey_sources(convert_job *job, error_report *error);
/* Calls `check` with each variable of the source that may not fit. */
typedef int (*fit_check)(void *context, source_variable *opened, error_report *error);
MUST_CHECK int survey_values(const convert_job *job, const join_part *part, fit_check check,
                             void *context, error_report *error);

/* order.c */

/* Fills in the part's span. Refuses a coordinate that is out of order. */
MUST_CHECK int survey_read_key(const convert_job *job, const convert_source *source,
                               join_part *part, error_report *error);
/* Sorts the parts by their keys, where the purpose asks for that, and refuses repeats and overlaps.
 * Empty parts go last. A direction of 0 is taken from the sources. */
MUST_CHECK int survey_order(convert_job *job, int *direction, error_report *error);
/* After that, whether any source has this value of a key that holds labels. */
bool survey_has_label(const convert_job *job, long double label);

/* values.c */

/* The steps from `start` to `end`, of parts that follow each other with no gap. */
typedef struct join_run {
    join_part *parts;
    size_t count;
    hsize_t start;
    hsize_t end;
} join_run;

/* Each takes a joined variable, and copies it into the reference or compares it with that. */
MUST_CHECK int join_copy(const convert_job *job, const join_variable *variable, const join_run *run,
                         error_report *error);
MUST_CHECK int join_compare(const convert_job *job, const join_variable *variable,
                            const join_run *run, error_report *error);

static inline bool variable_is_joined(const join_variable *variable)
{
    return variable->dataset->join_axis != NO_AXIS && !variable->is_left_out;
}

#endif
