/* The extent, chunks, shards and filters that a dataset's copy gets. */
#ifndef TOOLS_H5ZARR_CONVERT_LAYOUT_H
#define TOOLS_H5ZARR_CONVERT_LAYOUT_H

#include "convert/notes.h"
#include "convert/rules.h"
#include "convert/variables.h"
#include "vol/copy/copy.h"

/* A shard is in memory while it is written. */
#define LARGEST_SHARD ((double)(UINT64_C(4) << 30))

/* What the user asked for. */
typedef struct layout_choices {
    length_rules chunks;
    length_rules shards;
    bool drops_shards; /* those of the source */
    variable_choice variables;
    bool is_plain;
    convert_notes notes; /* on what came of it */
} layout_choices;

void layout_free(layout_choices *choices);
/* Opens `job->first` with the variables that were chosen, and fails for a choice that does not fit
 * it. */
MUST_CHECK int layout_open_first(convert_job *job, error_report *error);
MUST_CHECK int layout_adjust(void *job, hid_t original, hid_t space, hid_t list,
                             error_report *error);
/* The callbacks by which a copy follows the choices. The caller adds `copy_values`. */
copy_callbacks layout_callbacks(convert_job *job);
/* How a store's dataset is stored, if that is in shards. Else NULL. */
const zarr_array *layout_of_sharded(hid_t dataset);

#endif
