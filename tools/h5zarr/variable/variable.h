/* The variables of a join.
 *
 * Sources are matched against the reference, `job->first`: the first source of a new join, or the
 * store that is appended to or verified. Whatever the order of a source's axes and whatever its
 * encoding, its variable is read in the reference's axes and the join's encoding. */
#ifndef TOOLS_H5ZARR_VARIABLE_VARIABLE_H
#define TOOLS_H5ZARR_VARIABLE_VARIABLE_H

#include "cf/encoding.h"
#include "job/job.h"

/* One for each dataset of the reference. All zeros may be freed. */
typedef struct join_variable {
    cf_encoding own;      /* the reference's */
    cf_encoding encoding; /* the join's */
    source_dataset *dataset;
    struct join_variable *parent; /* whose bounds it holds, or NULL */
    /* Where its last axis holds the characters of strings, that dimension's variable. Else NULL. */
    struct join_variable *string_length;
    hsize_t width;        /* of such a dimension: what the longest string needs */
    hid_t type;           /* the join's */
    char *axes[MAX_RANK]; /* NULL for an axis that is matched by its place */
    bool is_coordinate;   /* it is a dimension, or some `coordinates` attribute names it */
    bool has_other_use;   /* it is a dimension, and not only the length of strings */
    bool gains_dimension; /* it lacks the join's dimension, and is to have it */
    bool is_left_out;     /* it has no values that come from the sources */
    /* Each of these holds if it does for any source. */
    bool is_recoded;
    bool is_rearranged; /* its axes are not the reference's */
    bool is_repeated;
    bool may_not_fit;
} join_variable;

static inline bool variable_is_joined(const join_variable *variable)
{
    return variable->dataset->join_axis != NO_AXIS && !variable->is_left_out;
}

/* variable.c */

/* Describes all of the reference's datasets, and points each at its variable. */
MUST_CHECK int variables_describe(convert_source *reference, join_variable *variables,
                                  error_report *error);
void variable_free(join_variable *variable);
/* Gives it the type that its encoding now needs. */
void variable_update_type(join_variable *variable);
MUST_CHECK int variable_buffer_init(const join_variable *variable, block_buffer *buffer,
                                    error_report *error);

/* A variable as one source has it. */
typedef struct source_variable {
    cf_encoding encoding;
    const convert_job *job;
    const join_variable *variable;
    const char *source_name;
    hid_t id;
    dataset_block whole;   /* in the reference's axes */
    int axis_of[MAX_RANK]; /* the source's, for each of those; or NO_AXIS */
    bool is_transposed;
    bool is_repeated; /* it lacks the join's dimension, so each step has all its values */
    /* Strings are converted from or to characters along a last axis, or to another number of those.
     */
    bool from_characters;
    bool to_characters;
    bool has_same_type;
    cf_misfit misfit; /* why the last read failed */
} source_variable;

/* match.c */

/* Fails, naming the difference, for one that cannot be joined. The source's datasets need be listed
 * only for `matches_axes`, without which they keep their order. Close `id` after a failure too. */
MUST_CHECK int variable_open(const convert_job *job, const join_variable *variable,
                             const convert_source *source, bool matches_axes,
                             source_variable *opened, error_report *error);
static inline bool variable_changes_strings(const source_variable *opened)
{
    return opened->from_characters || opened->to_characters;
}
/* How many of its axes stand for one of the reference's. They come first. */
unsigned variable_matched_rank(const source_variable *opened);
bool variable_needs_recoding(const source_variable *opened);
/* Whether its elements can be taken as they are stored. */
bool variable_is_plain(const source_variable *opened);

/* translate.c */

/* As block_read, from a variable that starts at `origin`. A value that does not fit the join's
 * encoding is ERROR_CORRUPT. `may_inflate` is read_original's. */
MUST_CHECK int variable_read(source_variable *opened, const hsize_t *origin,
                             const dataset_block *part, bool may_inflate, const block_buffer *into,
                             error_report *error);
/* Reads all of it, to see that it fits. Unless `expected` is 0, compares it with that dataset. */
MUST_CHECK int variable_scan(source_variable *opened, hid_t expected, error_report *error);

/* compare.c */

/* Equal too when both objects lack the attribute. */
MUST_CHECK int attributes_equal(hid_t a, hid_t b, const char *name, bool *equal,
                                error_report *error);
/* Fails with ERROR_CORRUPT, giving the first place where the blocks differ. With a variable, what
 * counts is the decoded values, and otherwise the bytes. */
MUST_CHECK int blocks_compare(const join_variable *variable, const block_buffer *a,
                              const block_buffer *b, error_report *error);

#endif
