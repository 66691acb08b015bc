/* The objects of an open file, in memory. Nothing in this folder makes a request of the store.
 *
 * An object belongs to one of its hard links, its primary link, which says where it is stored. Any
 * other hard link, an alias, holds a reference to it. An object with no primary link is an orphan.
 * Inside the model objects are borrowed: one lasts until a link is deleted or its last user goes.
 *
 * The model keeps these invariants, cites them by number, and asserts them in debug builds.
 *
 *  1. A store is valid Zarr after each flush. The standard fields are the truth, and a hint that no
 *     longer fits them is dropped.
 *  2. Only a missing key reads as fill. Every other failure is an error that names key and cause.
 *  3. After a kill the store opens and holds all that was flushed. Chunks are stored before the
 *     document that exposes them, and a group's document before anything under it.
 *  4. A failed write is reported: by that call, or by the next flush or close.
 *  5. Deleted, truncated or shrunk-away data never comes back.  A shrink or a delete changes the
 *     document first. A new node clears its prefix, and a growing array what it grows over.
 *  6. Writers of different elements, attributes or links lose nothing: only what this process
 *     changed is applied, to the document that the store holds at that moment.
 *  7. Consolidated metadata is never stale, and is whole after the close. It is withdrawn before a
 *     node changes, and restored on condition that no other writer has come between.
 *  8. Opening a store or a dataset, and appending, cost requests independent of the store's size.
 *  9. No name, link or metadata value makes a key outside the store. Truncation removes only a
 *     store or a regular file.
 * 10. Elements take no memory beyond the caller's buffer, the cache and a bounded window.
 * 11. Workers never call HDF5 or change an object, and a forked child never writes for its parent.
 * 12. A failure costs only the objects that it touches. A flush stores all others. */
#ifndef STORAGE_MODEL_OBJECT_OBJECT_H
#define STORAGE_MODEL_OBJECT_OBJECT_H

#include "storage/gather/gather.h"
#include "storage/model/object/attribute_set.h"
#include "storage/model/object/file.h"
#include "storage/model/object/group.h"
#include "storage/model/object/life.h"

/* How an object is kept in the store. */
typedef enum object_form {
    FORM_NODE,      /* a Zarr group or array */
    FORM_EMBEDDED,  /* inside its group's metadata: an entry of the link table, or a placeholder */
    FORM_SYNTHETIC, /* not at all: a scale for a dimension name, or the root above a lone array */
} object_form;

/* What the next flush must write. */
enum {
    CHANGED_NODE = 1 << 0,
    CHANGED_LINK = 1 << 1,
    CHANGED_LINK_COUNT = 1 << 2,
    CHANGED_COMMENT = 1 << 3,
    CHANGED_SHAPE = 1 << 4,
    CHANGED_ORDER = 1 << 5,
    RESTARTED_ORDER = 1 << 6,
    CHANGED_FILL = 1 << 7,
    CHANGED_TYPE = 1 << 8,
    CHANGED_DOCUMENT = (1 << 9) - 1, /* any of those above */
    CHANGED_LINK_TABLE = 1 << 9,
    CHANGED_ELEMENTS = 1 << 10,
};

typedef struct dataset_state {
    model_space space;
    uint64_t shape[MAX_RANK];       /* in Zarr, less the type's axes; no smaller than the extent */
    uint64_t saved_shape[MAX_RANK]; /* the same, as last read or written */
    uint64_t saved_version;         /* of the document then, or 0 */
    uint32_t shrunk_axes;           /* since then, a bit for each */
    unsigned element_axes;          /* the array's last axes, which belong to an array type */
    zarr_array *metadata;
    gather_array *chunks;  /* opened on first use */
    kv_store *chunk_store; /* borrowed, where its chunks are not in its file's store; else NULL */
    model_target committed_type;
    uint64_t revision;
    byte_buffer own_fill;    /* empty unless the metadata has another in its place: edit/fill.c */
    bool fill_is_due;        /* the metadata may need another fill value */
    bool is_foreign;         /* no hint gives its creation properties */
    bool has_staging_prefix; /* its chunks are there, and not under the prefix of its name */
} dataset_state;

/* What the folder dimension/ remembers of an object. */
typedef struct dimension_state {
    bool is_as_loaded;  /* padding and unlimited axes have yet to be applied */
    bool is_complete;   /* the scales that it lacked have been added */
    bool is_synthetic;  /* a scale that was added so */
    bool is_in_use;     /* a scale that some axis was found to fit */
    bool is_taken_over; /* another program's array, whose scales are now stored as ours are */
    json *first_names;  /* for each axis of such an array, a hash of its scale's first name */
    uint64_t length;    /* of an unlimited dimension, when a flush last measured it */
} dimension_state;

struct model_object {
    model_file *file;
    object_kind kind;
    object_form form;
    object_life life;
    uint64_t token;
    size_t users; /* references that the public calls have given out */
    unsigned link_count;
    group_link *primary;
    unsigned alias_count; /* these two hold while the file has alias counts */
    group_link *alias;    /* one of them, or NULL */

    /* Its place in the store, which follows its primary link once it has keys. NULL until then. */
    model_object *stored_in;
    char *stored_name;
    json *document;      /* as last read or written, or as created */
    zarr_node *unparsed; /* in its place, while a listed dataset has yet to be opened */
    uint64_t text_hash;  /* of the stored text, while `document` is just that; or else 0 */
    uint64_t size_bound; /* of its metadata with all changes, in bytes; 0 until it is needed */
    char *damage;        /* why the document cannot be understood */
    bool is_newer;       /* a later version wrote its hints, so it is read-only */

    unsigned changes;
    size_t changed_position; /* in the file's list */
    unsigned held_changes;   /* what the flush numbered `held_in` failed to store */
    uint64_t held_in;
    model_object *next_deleted;

    model_properties properties;
    model_type *type;
    char *comment;
    int64_t change_time;
    attribute_set attributes;
    dimension_state dimensions;
    group_state *group;
    dataset_state *dataset;
};

/* Free `items` after use. */
typedef struct object_list {
    model_object **items;
    size_t count;
    size_t capacity;
} object_list;

MUST_CHECK int object_list_append(object_list *list, model_object *object, error_report *error);

/* The file owns the result, which has no user, link or document. A token of 0 asks for a new one,
 * and one that is taken is changed. */
MUST_CHECK model_object *object_new(model_file *file, object_kind kind, uint64_t token,
                                    error_report *error);
void object_free(model_object *object);
/* Frees all that came from its document. */
void object_clear(model_object *object);
/* The token of a node that has none stored. `group` is NULL for the root. */
uint64_t token_from_name(const model_object *group, const char *name);
/* NULL unless an object in memory has the token. It may be unloaded. */
model_object *object_with_token(const model_file *file, uint64_t token);

/* Notes changes for the next flush. This cannot fail: the list has room for every object. */
void object_mark(model_object *object, unsigned changes);
void object_unmark(model_object *object, unsigned changes);
/* A group's link table must be loaded. */
void object_set_link_count(model_object *object, unsigned count);

/* The group that holds its primary link, or NULL. */
model_object *object_parent(const model_object *object);
/* Whether primary links lead to it from the root. */
bool object_is_attached(const model_object *object);
/* Its path and its token. The path is from malloc, and NULL when it has none. */
MUST_CHECK int object_target(const model_object *object, model_target *target, error_report *error);

/* The parts of its document. Any may be NULL. */
typedef struct object_json {
    const json *array; /* the whole of an array's document, once that has been stored */
    const json *attributes;
    const json *hints;
} object_json;

object_json object_stored_json(const model_object *object);

/* place.c: prefixes are from malloc. */

MUST_CHECK char *object_prefix(const model_object *object, error_report *error);
MUST_CHECK char *object_child_prefix(const model_object *group, const char *name,
                                     error_report *error);
/* Where a dataset's chunks are now. */
MUST_CHECK char *dataset_chunk_prefix(const model_object *dataset, error_report *error);
/* Whether it is the root, or an array that is the whole store. */
bool object_is_top(const model_object *object);
/* Gives up a place that holds none of its keys. */
void object_leave_place(model_object *object);

/* dataset.c */

/* NULL for other objects, for a null space, and for a document that cannot be understood. */
const zarr_array *dataset_metadata(const model_object *object);
/* Whether it stands for a dimension that has no variable, and so is no Zarr array. */
bool dataset_is_placeholder(const model_object *object);
/* Whether it is kept in its group's link table: a committed type, or a virtual or external dataset.
 */
bool object_is_table_entry(const model_object *object);
MUST_CHECK int dataset_open_chunks(model_object *dataset, error_report *error);
/* Each loses waiting writes. */
void dataset_close_chunks(model_object *dataset);
void dataset_leave_staging_prefix(model_object *dataset);
/* The store's document has the dataset's shape now. */
void dataset_shape_saved(model_object *dataset);
/* Says which version of the store's document the object has, which spares reading it again. Does
 * nothing for another kind of object. */
void dataset_note_version(model_object *object, uint64_t version);
/* Tells the gather core of the document that the store has, or that it has none. */
void dataset_guard_chunks(model_object *dataset);
/* Fails with ERROR_EXISTS if a stored document is another object's. */
MUST_CHECK int object_check_identity(const model_object *object, const json *document,
                                     error_report *error);
/* Gives -1, with ERROR_EXISTS and "another program has VERB NAME". */
int object_refuse_stale(const model_object *object, const char *verb, error_report *error);
void dataset_state_clear(dataset_state *state);

#endif
