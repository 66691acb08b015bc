/* The command line of `h5zarr convert`. */
#ifndef TOOLS_H5ZARR_CONVERT_ARGUMENTS_H
#define TOOLS_H5ZARR_CONVERT_ARGUMENTS_H

#include "common/json.h"
#include "job/choices.h"
#include "job/job.h"

/* The flags' values are as the user typed them, or NULL. */
typedef struct convert_arguments {
    const char *destination;
    const char *chunks;
    const char *compressor;
    const char *format;
    const char *shards;
    const char *to;
    bool force;
    bool is_dry;
    bool resume;
    json *choices; /* the start of the run's fingerprint */
    layout_choices layout;
    char *options; /* for the connector */
} convert_arguments;

extern const char CONVERT_HELP[];

/* Fills both, which start as zeros. Gives EXIT_SUCCESS, or EXIT_USAGE after printing why. The
 * arguments need arguments_free either way, and must outlive the job. */
int arguments_parse(int count, char **words, convert_arguments *arguments, convert_job *job);
void arguments_free(convert_arguments *arguments);

#endif
