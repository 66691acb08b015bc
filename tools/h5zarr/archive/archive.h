/* What `h5zarr append` and `h5zarr verify` share: SOURCE... STORE, and the same options. */
#ifndef TOOLS_H5ZARR_ARCHIVE_ARCHIVE_H
#define TOOLS_H5ZARR_ARCHIVE_ARCHIVE_H

#include "join/target.h"

#define ARCHIVE_OPTIONS_HELP                                                                       \
    "  --append-dim NAME     the dimension, where more than one could be meant\n"                  \
    "  --variables NAME,...  only these, for a store that was converted with this option\n"

typedef struct archive_command {
    const char *name;
    bool writes;
    /* The job has its dimension, and no reference yet. Gives an exit code. */
    int (*act)(convert_job *job, const char *store, hid_t file, error_report *error);
} archive_command;

/* Reads the arguments, opens the store, acts on it and closes it. Gives the exit code, which is
 * that of `act` unless that is negative. */
int archive_run(const archive_command *chosen, int count, char **words);

/* placement.c */

/* Gives each part its place in the store: where it is already, or past the end. Refuses one that
 * can go nowhere, or differs from what is there. Then `last` is the run that reaches furthest. */
MUST_CHECK int append_place(convert_job *job, join_run *last, error_report *error);

#endif
