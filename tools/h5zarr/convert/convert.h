/* What the parts of `h5zarr convert` share.
 *
 * The connector's H5Ocopy makes the first source's structure in the destination, and calls back for
 * each dataset's layout and elements. A joined dataset's elements come from every source. */
#ifndef TOOLS_H5ZARR_CONVERT_H
#define TOOLS_H5ZARR_CONVERT_H

#include "common/map.h"
#include "convert/block.h"
#include "storage/model/options.h"

#include <hdf5.h>

enum {
    NO_AXIS = -1
};

typedef struct source_dataset {
    char *path;
    H5O_token_t token;
    unsigned rank;
    hsize_t extent[MAX_RANK];
    size_t element_size; /* 0 for a null dataspace */
    int join_axis;
} source_dataset;

/* An open file or store, with its datasets in the order of their paths. */
typedef struct convert_source {
    const char *name;
    hid_t file;
    source_dataset *datasets;
    size_t count;
    size_t capacity;
    hash_map by_token;
    hsize_t join_length; /* of the dimension that sources are joined along */
} convert_source;

typedef struct chunk_rule {
    char *dimension;
    hsize_t length;
    bool was_used;
} chunk_rule;

typedef struct convert_job {
    char **source_names;
    size_t source_count;
    const char *join_dimension; /* or NULL */
    chunk_rule *chunk_rules;
    size_t chunk_rule_count;
    model_options options;
    bool sources_are_native;
    bool to_native;
    bool verifies;
    hid_t access_list;
    convert_source first;
    hsize_t *join_starts; /* where each source begins, and then the joined length */
    uint64_t total_bytes;
} convert_job;

/* Closes an ID of any kind. One that is not positive is left alone. */
void convert_close(hid_t id);
/* As error_from_hdf5, with "cannot VERB NAME", unless the connector's message says that itself. */
int convert_cannot(const char *verb, const char *name, error_report *error);
/* Fails once a signal has asked the command to stop. */
MUST_CHECK int convert_check_interrupt(error_report *error);
/* The same, after showing progress. Reading a part is half of its work, and using it the rest. */
MUST_CHECK int convert_advance(const block_buffer *buffer, const dataset_block *part,
                               error_report *error);

/* source.c */

/* The source needs source_close even after a failure. */
MUST_CHECK int source_open(const convert_job *job, const char *name, convert_source *source,
                           error_report *error);
void source_close(convert_source *source);
/* Fills in the rank, extent and element size. */
MUST_CHECK int source_measure(hid_t id, source_dataset *dataset, error_report *error);
dataset_block source_whole(const source_dataset *dataset);
uint64_t source_bytes(const source_dataset *dataset);
/* NULL for an object that is no dataset of the source. */
const source_dataset *source_find(const convert_source *source, hid_t object);
/* Whether the axis's scale or label has this name, or the scale this path. */
bool source_axis_is(const convert_source *source, hid_t dataset, unsigned axis,
                    const char *dimension);

/* layout.c */

/* Reads "time=365,lat=50" into the job. */
MUST_CHECK int layout_parse_chunks(const char *text, convert_job *job, error_report *error);
/* Fails for a rule whose dimension the first source lacks. */
MUST_CHECK int layout_check_chunks(convert_job *job, error_report *error);
MUST_CHECK int layout_adjust(void *job, hid_t original, hid_t space, hid_t list,
                             error_report *error);

/* join.c */

/* Checks that every source matches the first, and gives the first's datasets their joined extents.
 */
MUST_CHECK int join_survey(convert_job *job, error_report *error);

/* A dataset of the first source, and its counterpart. */
typedef struct dataset_pair {
    const convert_job *job;
    const source_dataset *dataset;
    hid_t original;
    hid_t copy;
} dataset_pair;

/* read.c */

/* Fills the buffer from the original or, for a joined dataset, from all the sources that its block
 * spans. `may_inflate` allows inflate.h, for a type that holds no pointers. */
MUST_CHECK int read_original(const dataset_pair *pair, bool may_inflate, const block_buffer *into,
                             error_report *error);

/* coverage.c */

typedef enum dataset_coverage {
    COVERAGE_NONE,
    COVERAGE_SPARSE,  /* at most half of its chunks were written, and HDF5 can list them */
    COVERAGE_UNKNOWN, /* some of it was */
    COVERAGE_DENSE,   /* most of it was, or it is joined */
} dataset_coverage;

MUST_CHECK int coverage_of(const dataset_pair *pair, dataset_coverage *coverage,
                           error_report *error);

/* walk.c. Each works in blocks of bounded size. It passes over references, and over what the
 * coverage shows was never written. */

MUST_CHECK int walk_copy(const dataset_pair *pair, dataset_coverage coverage, error_report *error);
/* Fails where the two differ. */
MUST_CHECK int walk_compare(const dataset_pair *pair, dataset_coverage coverage,
                            error_report *error);

/* compare.c */

/* Padding and references are not compared, and a NULL string equals an empty one. */
bool elements_equal(hid_t type, const void *a, const void *b, size_t count);
bool type_holds_references(hid_t type);
/* Equal too when both objects lack the attribute. */
MUST_CHECK int attributes_equal(hid_t a, hid_t b, const char *name, bool *equal,
                                error_report *error);

/* destination.c. The result is built under a name that says it is partial, and takes the
 * destination's name only when it is complete. */

typedef struct convert_destination {
    char *name;
    char *partial;
    bool replaces;
} convert_destination;

/* Notes what kind the sources are, and refuses a destination that may not be written. It needs
 * destination_free even then. */
MUST_CHECK int destination_prepare(convert_job *job, const char *name, bool force,
                                   convert_destination *destination, error_report *error);
MUST_CHECK int destination_publish(const convert_job *job, const convert_destination *destination,
                                   error_report *error);
void destination_discard(const convert_job *job, const convert_destination *destination);
void destination_free(convert_destination *destination);

/* result.c */

/* Makes the whole result under `name`, and verifies it if the job says so. */
MUST_CHECK int convert_into(convert_job *job, const char *name, error_report *error);

#endif
