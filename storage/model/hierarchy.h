/* The model's own view of an open store. Each folder's internal.h has the functions on it. They
 * keep these invariants, and cite them by number.
 *
 *  1. A store is valid Zarr after each flush. The standard fields are the truth, and a hint that no
 *     longer fits them is dropped.
 *  2. Only a missing key reads as fill. Every other failure is an error that names key and cause.
 *  3. After a kill the store opens and holds all that was flushed. Chunks are stored before the
 *     document that exposes them, and a group's document before anything under it.
 *  4. A failed write is reported: by that call, or by the next flush or close.
 *  5. Deleted, truncated or shrunk-away data never comes back. A shrink clears chunks before it
 *     writes the shape, a delete removes the document first, and a new node clears its prefix.
 *  6. Writers of different elements, attributes or links lose nothing: only what this process
 *     changed is applied, to the document that the store holds at that moment.
 *  7. After a flush, consolidated metadata is current. Nodes are written first, then each copy that
 *     covers them, on condition of a version read before. Deletes, moves and shrinks change the
 *     copy first. A local store is always read from its nodes.
 *  8. Opening a store or a dataset, and appending, cost requests independent of the store's size.
 *  9. No name, link or metadata value makes a key outside the store. Truncation removes only a
 *     store or a regular file.
 * 10. Elements take no memory beyond the caller's buffer, the cache and a bounded window.
 * 11. Workers never call HDF5, and a forked child never writes for its parent.
 *
 * Each object lives at one of its hard links, its "home", which says where it is stored. Any other
 * hard link, an "alias", holds a reference to it. An object with no home is an "orphan". */
#ifndef STORAGE_MODEL_HIERARCHY_H
#define STORAGE_MODEL_HIERARCHY_H

#include "common/map.h"
#include "storage/model/attribute/hooks.h"
#include "storage/model/link/link.h"
#include "storage/model/team/team.h"
#include "storage/zarr/consolidated.h"

enum {
    NO_ORDER = -1
};

typedef struct group_link {
    model_object *group;
    int link_class;
    bool utf8;
    int64_t order;
    model_object *resident; /* when this is its home */
    model_target target;    /* of any other hard link */
    byte_buffer value;
    char name[]; /* begins with '/' in the hidden home of a committed type that has only users */
} group_link;

/* A name directly under a group's prefix. Once read, one with no object holds only leftovers. */
typedef struct group_child {
    model_object *object;
    bool is_read;
    char name[];
} group_child;

/* What is known of a group's own consolidated metadata, and what a flush owes it. */
typedef struct group_copy {
    consolidated_version version;
    bool is_known;
    bool is_restructured; /* patched ahead of a delete or a shrink */
    bool needs_rebuild;
    unsigned early_patches;
    json *entries; /* written since it was patched */
} group_copy;

typedef struct group_state {
    hash_map links;
    hash_map children;
    size_t hidden_count;
    group_link **sorted[2]; /* by model_index; NULL when out of date */
    int64_t next_order;     /* NO_ORDER until it is known */
    bool is_listed;         /* `children` has every name */
    bool has_extras;        /* links from the hints and the `_hdf5` node are in `links` */
    bool is_loaded;         /* `links` is complete */
    bool is_verified;       /* and has no hard link that leads nowhere */
    bool is_created_here;
    char *index_path;          /* its path in the file's index, or NULL */
    json *extras;              /* the document of the `_hdf5` node, or NULL */
    json *link_changes;        /* by name, for that node; null removes */
    json *placeholder_changes; /* the same, for the hints */
    group_copy copy;
} group_state;

#define ABANDONED "it could not be stored, as an earlier error said"

typedef struct dataset_state {
    model_space space;
    uint64_t shape[MAX_RANK]; /* as stored, less the type's axes; no smaller than the extent */
    uint64_t saved_shape[MAX_RANK];
    uint32_t shrunk_axes;
    unsigned element_axes;
    zarr_array *metadata;
    gather_array *chunks; /* opened on first use */
    model_target committed;
    bool is_foreign;
    uint64_t revision;
    bool has_elements; /* written by this process */
    bool is_draft;     /* nothing under its prefix is its own yet */
    bool is_abandoned; /* a draft that can never be stored */
    bool was_queued;   /* to be written ahead of the flush */
} dataset_state;

typedef enum object_storage {
    STORED_AS_NODE,
    STORED_IN_PARENT, /* a committed type or a placeholder */
    STORED_NOWHERE,   /* made up, or the root above an array that is a whole store */
} object_storage;

/* What the next flush must write. */
enum {
    CHANGED_NODE = 1 << 0,
    CHANGED_LINK = 1 << 1,
    CHANGED_LINK_COUNT = 1 << 2,
    CHANGED_COMMENT = 1 << 3,
    CHANGED_SHAPE = 1 << 4,
    CHANGED_ORDER = 1 << 5,
    RESTARTED_ORDER = 1 << 6,
    CHANGED_EXTRAS = 1 << 7,
    CHANGED_GROUP_COUNT = 1 << 8,
    CHANGED_ELEMENTS = 1 << 9,
    CHANGED_DOCUMENT = CHANGED_EXTRAS - 1,
};

struct model_object {
    model_file *file;
    object_kind kind;
    object_storage storage;
    uint64_t token;
    size_t users;
    unsigned link_count;
    group_link *home;
    unsigned alias_count; /* these two hold while the file has alias counts */
    group_link *alias;    /* one of them, or NULL */

    model_object *stored_in; /* NULL while it has no prefix of its own */
    char *stored_name;
    json *document;    /* as last read or written, or as created */
    bool is_unsaved;   /* made here, and not yet flushed */
    bool is_stored;    /* the store has its document */
    bool is_published; /* consolidated metadata may have it too */
    bool is_implicit;  /* a group that is there only because nodes lie below it */
    bool is_newer;     /* its hints are of a later version */
    char *damage;      /* why it cannot be understood */

    unsigned changes;
    size_t changed_position;
    model_object *next_dead;
    bool is_dead;
    bool is_asleep;    /* it has only its token, links and place */
    bool is_in_flight; /* a worker is writing it */

    model_properties properties;
    model_type *type;
    char *comment;
    int64_t change_time;
    attribute_set *attributes;
    group_state *group;
    dataset_state *dataset;
};

/* Where a reference says that its target is. */
typedef struct token_path {
    uint64_t token;
    char path[];
} token_path;

typedef struct ahead_state ahead_state;

struct model_file {
    model_file *next;
    size_t users;
    unsigned generation; /* of the process that opened it */
    kv_store *store;
    model_options options;
    int format;
    bool writable;
    model_object *root;
    model_object *single_array; /* when it is the whole store */
    json *index; /* consolidated documents not yet loaded: by their group's path, then by name */

    json *expected; /* for a local writer: what the root's copy said of those not yet loaded */

    hash_map objects;     /* by token */
    hash_map orphans;     /* by token */
    hash_map token_paths; /* by token */
    uint64_t token_seed;
    uint64_t token_count;
    bool is_loaded; /* every group is */
    bool has_alias_counts;

    model_object **changed;
    size_t changed_count;
    size_t changed_capacity;
    bool has_stale_copies;
    bool has_drafts;    /* their directory may be there */
    ahead_state *ahead; /* from malloc, or NULL */
    model_object *dead;
    bool is_atomic;
    bool is_burying;
    bool has_late_error;
    error_report late_error;
};

#endif
