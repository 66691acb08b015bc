/* What a result's readers will miss, though the conversion succeeds. */
#ifndef TOOLS_H5ZARR_JOB_NOTES_H
#define TOOLS_H5ZARR_JOB_NOTES_H

#include "core/name_list.h"
#include "job/job.h"

typedef struct convert_notes {
    const char *destination;
    name_list unseen;     /* links that only HDF5 programs see */
    name_list broken;     /* external links whose files are not found from the destination */
    name_list simplified; /* objects whose comment, user block or enum names a plain store lacks */
} convert_notes;

/* For a link of the first source that is copied as a link. */
void notes_add_link(const convert_job *job, convert_notes *notes, const char *path, hid_t group,
                    const char *name);
/* Prints a line for each kind, if there is any, to standard error. */
void notes_print(const convert_notes *notes);

#endif
