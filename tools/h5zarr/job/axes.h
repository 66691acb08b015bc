/* The names of a dataset's axes: those that `info` and xarray show for it, or for a dataset of a
 * native file would show once it is in a store. docs/format-attributes.md has the rules. */
#ifndef TOOLS_H5ZARR_JOB_AXES_H
#define TOOLS_H5ZARR_JOB_AXES_H

#include "job/job.h"

typedef struct axis_name {
    char text[512];              /* no other axis of the dataset has it */
    const source_dataset *scale; /* or NULL */
    /* It has neither a scale nor a label. Such a name may hold the axis's length, so axes of two
     * sources match by their place instead. */
    bool is_invented;
    bool has_one_scale; /* and is known to */
} axis_name;

/* A number by which netCDF knows a dimension, from an attribute of an object; or -1. */
int axis_netcdf_id(hid_t start, const char *path, const char *attribute, unsigned index);
/* Gives the dataset's rank. */
unsigned source_axis_names(const convert_source *source, hid_t dataset, axis_name names[MAX_RANK]);
/* Whether the axis has this name, its label or any of its scales has, or a scale has this path. */
bool source_axis_answers_to(const convert_source *source, hid_t dataset, unsigned axis,
                            const axis_name *name, const char *dimension);
/* Reports that the source has no such dimension, with those that it has. Gives -1. */
MUST_CHECK int source_lacks_dimension(const convert_source *source, const char *dimension,
                                      error_report *error);
bool source_is_scalar_named(const source_dataset *dataset, const char *dimension);
/* Sets each dataset's `join_axis`, and the source's `join_length` and `is_one_step`. */
MUST_CHECK int source_find_join_axes(const convert_job *job, convert_source *source,
                                     error_report *error);

#endif
