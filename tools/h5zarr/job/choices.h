/* What the user asked of the result. */
#ifndef TOOLS_H5ZARR_JOB_CHOICES_H
#define TOOLS_H5ZARR_JOB_CHOICES_H

#include "job/notes.h"
#include "job/rules.h"
#include "job/variables.h"

typedef struct layout_choices {
    length_rules chunks;
    length_rules shards;
    bool drops_shards; /* those of the source */
    variable_choice variables;
    bool is_plain;
    convert_notes notes; /* on what came of it */
    json *other_files; /* as keys, those that virtual and external datasets have led to; or NULL */
} layout_choices;

void layout_free(layout_choices *choices);

#endif
