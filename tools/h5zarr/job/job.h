/* A job: the sources and choices of one `h5zarr convert`, `append` or `verify`.
 *
 * The sources are the files or stores that are read, and the result is the one that is made. An
 * original is a dataset of a source, and its copy is in the result.
 *
 * The connector's copy_file makes the first source's structure in the result, and calls back for
 * each dataset's layout. Elements follow: see result/build.h. A joined dataset's elements come from
 * every source. */
#ifndef TOOLS_H5ZARR_JOB_JOB_H
#define TOOLS_H5ZARR_JOB_JOB_H

#include "common/map.h"
#include "source/source.h"
#include "storage/kv/kv.h"
#include "storage/model/options/options.h"
#include "storage/zarr/array.h"
#include "vol/copy/job.h"
#include "vol/core/report.h"

enum {
    NO_AXIS = -1,
    /* The strings or sequences of an element are taken to have at least this many bytes. */
    USUAL_VARIABLE_SIZE = 1024
};

/* A shard is in memory while it is written. */
#define LARGEST_SHARD ((double)(UINT64_C(4) << 30))

typedef struct source_dataset {
    char *path;
    object_identity identity;
    hid_t kept_open;     /* in an external link's file, whose number would otherwise change; or 0 */
    dataset_block whole; /* in the first source, with the joined length after join_sources */
    size_t element_size;
    bool has_references;
    bool lacks_codec; /* it names a filter or codec that we cannot run */
    int join_axis;
    struct join_variable *variable; /* in the first source of a join; else NULL */
} source_dataset;

/* An open file or store, with its datasets in the order of their paths. */
typedef struct convert_source {
    const char *name;
    hid_t file;
    source_dataset *datasets;
    size_t count;
    size_t capacity;
    hash_map by_identity;
    hsize_t join_length; /* of the dimension that sources are joined along */
    bool joins_by_place; /* that dimension's name is invented, so other sources may lack it */
    bool is_one_step;    /* it lacks that dimension, and has a scalar of its name */
    bool is_reshaped;    /* the file is a copy in memory: see join/reshape.h */
} convert_source;

typedef struct convert_job {
    char **source_names;
    size_t source_count;
    const char *join_dimension; /* or NULL */
    struct layout_choices *layout;
    model_options options;
    bool to_native;
    bool verifies;
    hid_t access_list;
    hid_t source_access_list;
    const char *connector_options;
    convert_source first;
    struct join_plan *join;  /* NULL without a join */
    struct join_part *parts; /* then, one for each source */
    uint64_t total_bytes;
    struct convert_result *result; /* while its objects are made */
} convert_job;

/* job.c */

/* Gives the job its access lists, which the caller closes. */
MUST_CHECK int convert_start_connector(const char *options, convert_job *job, error_report *error);

/* interrupt.c */

/* The first signal asks the work to stop, and a second ends the process at once. */
void convert_catch_signals(void);
/* Ends the process by the signal that asked it to stop, if one did. */
void convert_raise_signal(void);
/* Fails once a signal has asked the command to stop. */
MUST_CHECK int convert_check_signal(error_report *error);
/* The same, or once another rank has failed. */
MUST_CHECK int convert_check_interrupt(error_report *error);
/* The same, after showing progress. Reading a part is half of its work, and using it the rest. */
MUST_CHECK int convert_advance(const block_buffer *buffer, const dataset_block *part,
                               error_report *error);

/* datasets.c */

/* Refuses a name that cannot be a source of this job. */
MUST_CHECK int source_inspect(convert_job *job, const char *name, error_report *error);
/* The source needs source_close even after a failure. */
MUST_CHECK int source_open(const convert_job *job, const char *name, convert_source *source,
                           error_report *error);
/* The same, for one that has only its name and its open file. */
MUST_CHECK int source_describe(const convert_job *job, convert_source *source, error_report *error);
/* Refuses a source that cannot be decoded, before any work has gone into it. */
MUST_CHECK int source_check_codecs(const convert_source *source, error_report *error);
void source_close(convert_source *source);
/* Fills in what the dataset's dataspace and type tell. */
MUST_CHECK int source_measure(hid_t id, source_dataset *dataset, error_report *error);
/* How many bytes of strings or sequences an element has, by a sample that every run takes alike. */
MUST_CHECK int source_sample_size(hid_t id, size_t *size, error_report *error);
/* How much of it to copy. Where most chunks are written, large blocks are worth filling in the
 * others. With COVERAGE_SOME_CHUNKS, `written` counts them. */
MUST_CHECK int source_choose_coverage(const source_dataset *dataset, hid_t id,
                                      block_coverage *coverage, hsize_t *written,
                                      error_report *error);
/* How a store's dataset is stored, if that is in shards. Else NULL. */
const zarr_array *sharded_array_of(hid_t dataset);
/* For a new file whose root group keeps links and attributes in the orders that this one's does. */
hid_t source_creation_list(hid_t file);
/* 0 for references, which copy_file sees to itself. */
uint64_t source_bytes(const source_dataset *dataset);
/* NULL for an object that is no dataset of the source. Of several paths to it, the last counts. */
const source_dataset *source_find(const convert_source *source, hid_t object);

#endif
