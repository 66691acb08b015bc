/* Lengths by dimension, as --chunks and --shards take them: "time=365,lat=-1". */
#ifndef TOOLS_H5ZARR_JOB_RULES_H
#define TOOLS_H5ZARR_JOB_RULES_H

#include "job/job.h"

#define WHOLE_AXIS ((hsize_t)-1)

typedef struct length_rule {
    char *dimension;
    hsize_t length;
} length_rule;

/* All zeros is no rules. */
typedef struct length_rules {
    length_rule *items;
    size_t count;
    size_t capacity;
} length_rules;

/* `flag` is for messages. The caller frees the rules, after a failure too. */
MUST_CHECK int rules_parse(const char *flag, const char *text, length_rules *rules,
                           error_report *error);
void rules_free(length_rules *rules);
/* Sets the length of each axis that a rule names, and gives whether there was one. */
bool rules_apply(const length_rules *rules, const convert_source *source, hid_t dataset,
                 unsigned rank, hsize_t *lengths);
/* Fails for a rule whose dimension the source lacks. */
MUST_CHECK int rules_check(const length_rules *rules, const convert_source *source,
                           error_report *error);

#endif
