/* What an open file holds. All opens of one store in a process share one. */
#ifndef STORAGE_MODEL_OBJECT_FILE_H
#define STORAGE_MODEL_OBJECT_FILE_H

#include "common/executor.h"
#include "common/map.h"
#include "storage/kv/kv.h"
#include "storage/model/object/communicator.h"
#include "storage/model/options/options.h"

enum {
    WRITE_BEHIND_BATCH = 32
};

/* The failures that the next flush reports. See failure.h. */
typedef struct failure_log {
    size_t count;
    error_report first;
    uint64_t first_token; /* of the object that the first is about, or 0 */
    char others[256];     /* what else was not stored, as far as there is room */
    size_t unnamed;
    size_t count_at_probe;
    bool store_is_down;
} failure_log;

/* Staged datasets, by token, since any may be deleted meanwhile. */
typedef struct write_behind {
    uint64_t queued[3 * WRITE_BEHIND_BATCH]; /* oldest first */
    size_t queued_count;
    uint64_t started[WRITE_BEHIND_BATCH];
    size_t started_count;
} write_behind;

/* The path at which a reference last saw its target. */
typedef struct token_path {
    uint64_t token;
    char path[];
} token_path;

/* netCDF numbers the dimensions of a whole file. */
typedef struct dimension_ids {
    hash_map taken;
    int32_t next;
    bool has_synthetic;
} dimension_ids;

struct model_file {
    model_file *next; /* in its bucket of the open files */
    size_t bucket;
    size_t users;
    unsigned generation; /* of the process that opened it */
    kv_store *store;
    kv_store *chunk_store; /* of every dataset of a draft that is read; else NULL */
    kv_capabilities capabilities;
    model_options options;
    model_communicator *communicator; /* NULL unless it is parallel */
    const char *growing_dimension;    /* see model_append_begin; else NULL */
    int format;
    bool writable;
    bool lends_store; /* which then outlives the file */
    bool is_top;      /* a new store was found to lie in no group */
    bool is_netcdf;   /* netCDF or h5netcdf has opened it, or their attributes were created */
    bool is_atomic;   /* MPI's atomic mode */

    model_object *root;
    model_object *lone_array; /* when the store is an array with no group */
    hash_map objects;         /* these four are by token */
    hash_map orphans;
    hash_map token_paths;
    hash_map profiles;
    uint64_t token_seed;
    uint64_t token_count;
    bool is_loaded; /* every group is */
    bool has_alias_counts;
    dimension_ids dimension_ids;

    /* The root's consolidated entries, by their group's path and then their name. */
    json *trusted_documents;
    size_t trusted_count;
    int64_t trusted_age; /* of a reader's trusted documents, as a kv_request's; or 0 */

    model_object **changed;
    size_t changed_count;
    size_t changed_capacity;
    model_object *deleted; /* objects whose keys have yet to be removed */
    uint64_t *owed; /* the tokens of groups whose consolidated metadata this writer must restore */
    size_t owed_count;
    size_t owed_capacity;
    bool has_shrunk_metadata;
    bool lacked_room; /* a delete could not withdraw consolidated metadata first */
    bool has_staging_keys;
    bool has_staging_claim;
    hash_map reservations; /* save/reservation.c's own */
    /* Optional. Called before a chunk of a dataset that has no document is stored. */
    int (*reserve_name)(model_object *dataset, error_report *error);
    /* Optional. Called when a chunk of such a dataset is missing. */
    int (*check_place)(const model_object *dataset, error_report *error);
    executor_group commits;
    write_behind write_behind;

    uint64_t flush_number;
    bool is_flushing;
    failure_log failures;
};

/* Whether this process is a forked child of the one that opened the file. */
bool file_is_inherited(const model_file *file);
/* False on the ranks of a parallel file that leave metadata to the root rank. */
bool file_writes_metadata(const model_file *file);
/* Frees the objects and the tables, but not the store or the file itself. */
void file_clear(model_file *file);

#endif
