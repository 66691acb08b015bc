/* --variables: the datasets and groups that the user names, and those that give them meaning. */
#ifndef TOOLS_H5ZARR_JOB_VARIABLES_H
#define TOOLS_H5ZARR_JOB_VARIABLES_H

#include "job/job.h"

/* All zeros keeps everything. */
typedef struct variable_choice {
    const char *names; /* joined by ',' */
    hash_map kept;     /* by path */
} variable_choice;

/* Works out the job's choice from its first source, before any source is opened. */
MUST_CHECK int variables_choose(const convert_job *job, error_report *error);
bool variables_keep(const variable_choice *choice, const char *path);
void variables_free(variable_choice *choice);

/* scales.c */

/* After the copy, makes the result's dimension scales forget what was left out. */
MUST_CHECK int variables_mend_scales(const convert_job *job, hid_t result, error_report *error);
/* Whether that may have changed an attribute. */
bool variables_may_change(const convert_job *job, const char *attribute);

#endif
