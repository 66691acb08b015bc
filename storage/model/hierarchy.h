/* The model's own view of an open store. The files that include this keep these invariants, and
 * cite them by number.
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
 * hard link holds a reference to it. An object with no home is an "orphan". */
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

/* object.c */

/* The file owns the result, which has no user, link or document. A token of 0 asks for a new one,
 * and one that is taken is changed. */
MUST_CHECK model_object *object_new(model_file *file, object_kind kind, uint64_t token,
                                    error_report *error);
void object_free(model_object *object);
/* Frees all that came from its document. */
void object_clear(model_object *object);
MUST_CHECK int file_check_writable(const model_file *file, error_report *error);
MUST_CHECK int object_check_writable(const model_object *object, error_report *error);
/* Cannot fail, since room for every object is kept in the list. */
void object_mark(model_object *object, unsigned changes);
void object_unmark(model_object *object, unsigned changes);
/* A group's extras are loaded by then. */
void object_set_link_count(model_object *object, unsigned count);
/* Whether homes lead up to the root. */
bool object_is_attached(const model_object *object);
/* Puts the object's path before the message, and gives -1. */
int object_blame(const model_object *object, const char *action, error_report *error);

/* create.c */

/* Gives an object with a document that holds its hints, and one user. It owns `document`. */
MUST_CHECK model_object *object_create(model_file *file, object_kind kind, uint64_t token,
                                       json *document, const model_properties *properties,
                                       error_report *error);
/* Links a new object and gives it to the caller; on failure, or with `failed`, frees it. */
MUST_CHECK int object_deliver(model_object *object, bool failed, const model_place *place,
                              model_object **result, error_report *error);

/* load.c */

/* Makes an object of a document, which it owns, and links it into its group, where it has one.
 * A document that cannot be understood gives a dataset whose reads fail. */
MUST_CHECK model_object *object_load(model_file *file, model_object *group, const char *name,
                                     object_storage storage, json *document, const char *damage,
                                     error_report *error);
void load_link_hint(const json *hint, group_link *link);
/* As the store has it now. */
MUST_CHECK json *object_read_document(const model_object *object, error_report *error);
/* Frees most of a stored dataset that has no user and no changes. link_target and target_seek wake
 * what they give, and whoever reaches a dataset in another way must. That takes NULL too. */
void object_sleep(model_object *dataset);
MUST_CHECK int object_wake(model_object *object, error_report *error);

/* group.c */

/* Each gives NULL where there is none. The first looks only in memory, and the third only
 * there and among the stored nodes. */
group_link *group_get(const model_object *group, const char *name);
MUST_CHECK int group_find(model_object *group, const char *name, group_link **link,
                          error_report *error);
MUST_CHECK int group_find_node(model_object *group, const char *name, group_link **link,
                               error_report *error);
MUST_CHECK int group_load(model_object *group, error_report *error);
MUST_CHECK int group_load_tree(model_object *group, error_report *error);
MUST_CHECK group_link *group_add_link(model_object *group, const char *name, int link_class,
                                      error_report *error);
/* Frees the link, and leaves its resident an orphan in name only. */
void group_remove_link(group_link *link);
/* Made by another program, or stripped of its hints by one. */
bool group_is_foreign(const model_object *group);
void group_forget_order(group_state *state);
void group_state_free(group_state *state);

/* link.c */

/* The first gives NULL where there is no such link, and the second fails. */
MUST_CHECK int link_look_up(model_object *group, const char *name, group_link **link,
                            error_report *error);
MUST_CHECK int link_require(model_object *group, const char *name, group_link **link,
                            error_report *error);
/* Borrowed. NULL unless it is a hard link whose target is there. */
MUST_CHECK int link_target(group_link *link, model_object **object, error_report *error);

/* link/change.c */

/* As model_link_create_hard, but without waiting for a team. */
MUST_CHECK int link_create_hard(const model_place *place, model_object *target,
                                error_report *error);

/* children.c */

MUST_CHECK group_child *children_add(model_object *group, const char *name, error_report *error);
void children_remove(model_object *group, const char *name);
group_child *children_get(const model_object *group, const char *name);
MUST_CHECK int children_list(model_object *group, error_report *error);
/* Each loads what the store has and memory does not. */
MUST_CHECK int children_load_one(model_object *group, const char *name, error_report *error);
MUST_CHECK int children_load_all(model_object *group, error_report *error);
/* The document of a child that is no object, or NULL. */
MUST_CHECK int children_read_extras(model_object *group, json **document, error_report *error);
/* Owns the entries of the root's consolidated metadata, and serves later loads from them. */
MUST_CHECK int children_index(model_file *file, json *entries, error_report *error);

/* extras.c */

MUST_CHECK int extras_load(model_object *group, error_report *error);
/* Has the next flush record a link that is no node, as it is now, or that it is gone. */
MUST_CHECK int extras_record(const group_link *link, error_report *error);
MUST_CHECK int extras_erase(const group_link *link, error_report *error);
/* A zarr_edit of the `_hdf5` node, whose context is the group. */
MUST_CHECK int extras_edit(void *context, json *document, bool existed, error_report *error);
bool extras_are_needed(const model_object *group);
bool extras_are_empty(const json *document);

/* placement.c */

/* From malloc. */
MUST_CHECK char *placement_prefix(const model_object *object, error_report *error);
MUST_CHECK char *placement_child_prefix(const model_object *group, const char *name,
                                        error_report *error);
/* Gives a node the prefix that its home calls for, and moves its keys there. */
MUST_CHECK int placement_settle(model_object *object, error_report *error);
/* Settles a node, and stores the groups above it, so that keys may be put under its prefix. */
MUST_CHECK int placement_prepare(model_object *object, error_report *error);
/* Gives up a prefix under which nothing has been put. */
void placement_leave(model_object *object);

/* removal.c */

/* Clears a prefix for an object, unless a node is there. A group shares one that it finds. */
MUST_CHECK int removal_clear_prefix(model_object *object, const char *prefix, error_report *error);
/* The first removes the document, and the second all other keys. */
MUST_CHECK int removal_unpublish(model_object *object, error_report *error);
MUST_CHECK int removal_finish(model_object *object, bool delete_keys, error_report *error);

/* orphan.c */

MUST_CHECK int orphan_add(model_object *object, error_report *error);
/* Makes `link` the home of the object, and moves its keys. The old home is the caller's matter. */
MUST_CHECK int orphan_adopt(model_object *object, group_link *link, error_report *error);
/* Removes a link and all that follows from that. */
MUST_CHECK int orphan_unlink(group_link *link, error_report *error);
/* Removes the object if nothing links to it or uses it. */
MUST_CHECK int orphan_collect(model_object *object, error_report *error);
/* Before a flush: finds homes for orphans that links or users keep alive. */
MUST_CHECK int orphans_settle(model_file *file, error_report *error);
/* Before the last flush: removes those that only keep each other alive. */
MUST_CHECK int orphans_end(model_file *file, error_report *error);

/* document.c */

/* A zarr_edit that applies the changes of the object in `context`. */
MUST_CHECK int document_edit(void *context, json *document, bool existed, error_report *error);
/* The same for the shape alone, and for all but the attributes. */
MUST_CHECK int document_edit_shape(void *context, json *document, bool existed,
                                   error_report *error);
MUST_CHECK int document_edit_hints(void *context, json *document, bool existed,
                                   error_report *error);
/* Fails when a stored document is not this object's. */
MUST_CHECK int document_check_identity(const model_object *object, const json *document,
                                       error_report *error);
/* The reverse of load_link_hint. */
MUST_CHECK int document_describe_link(const group_link *link, json *hint, error_report *error);

/* copies.c */

/* Invariant 7, for the copies that cover the node `name` in `group`. */
MUST_CHECK int copies_before_delete(model_object *group, const char *name, error_report *error);
MUST_CHECK int copies_before_move(model_object *group, const char *name, model_object *to,
                                  error_report *error);
MUST_CHECK int copies_before_shrink(model_object *dataset, error_report *error);
/* Owns the entries of a local root's copy, which copies_compare checks each loaded node against. */
void copies_expect(model_file *file, json *entries);
MUST_CHECK int copies_compare(model_file *file, const zarr_node *node, error_report *error);
/* Reads the versions of the copies above objects that are about to be written. */
MUST_CHECK int copies_before_writes(model_file *file, model_object *const *objects, size_t count,
                                    error_report *error);
/* Notes a written document. `name` is "" for the group's own. */
MUST_CHECK int copies_note(model_object *group, const char *name, const json *document,
                           error_report *error);
MUST_CHECK int copies_after_flush(model_file *file, error_report *error);

/* dataset*.c and layout.c */

/* Gives an object with one user and no link. */
MUST_CHECK model_object *dataset_build(model_file *file, const model_type_use *type,
                                       const model_space *space, const model_properties *properties,
                                       uint64_t token, error_report *error);

/* Sets the dataset's state from its document. */
MUST_CHECK int dataset_load(model_object *dataset, const json *hints, error_report *error);
MUST_CHECK int dataset_load_damaged(model_object *dataset, error_report *error);
/* Takes the shape of a document that has been read again. */
MUST_CHECK int dataset_reload(model_object *dataset, const json *document, error_report *error);
MUST_CHECK int dataset_open_chunks(model_object *dataset, error_report *error);
/* Waiting writes are lost. */
void dataset_close_chunks(model_object *dataset);
void dataset_shape_saved(dataset_state *state);
void dataset_state_clear(dataset_state *state);
/* Whether unwritten elements read as a fill value that the program gave. */
bool layout_applies_fill(const model_properties *properties);
/* A new array's document, with no hints. */
MUST_CHECK int layout_document(const model_file *file, const model_type *type,
                               const model_space *space, const model_properties *properties,
                               json **document, error_report *error);

/* draft.c */

/* From malloc. */
MUST_CHECK char *draft_prefix(const model_object *dataset, error_report *error);
/* False for any object but a draft. */
bool draft_has_keys(const model_object *object);
/* Moves a draft, with its document, to its place, and sets `is_stored`. ERROR_EXISTS says that the
 * place is taken. Safe on a worker. */
MUST_CHECK int draft_publish(model_object *dataset, error_report *error);
/* For an object that is now stored, and has no waiting writes. */
void draft_end(model_object *object);
/* Closes any dataset's chunks, and deletes those of a draft. */
MUST_CHECK int draft_delete(model_object *dataset, error_report *error);
/* For a dataset that is not stored and never can be. Reading or changing it fails from now on. */
void draft_abandon(model_object *dataset);
/* After a flush: removes the directory of drafts if none is left, or with `closing`. */
void drafts_tidy(model_file *file, bool closing);

/* node.c */

/* The write of all an object's changes. Its prefix is NULL when out of memory. */
zarr_write node_plan(model_object *object);
/* Sends planned writes, and publishes the drafts among them. Safe on a worker. */
MUST_CHECK int nodes_send(const model_file *file, zarr_write *writes, size_t count,
                          error_report *error);
/* Follows nodes_send, whose result it takes, and clears the writes. */
MUST_CHECK int nodes_finish(zarr_write *writes, size_t count, int status, error_report *error);
/* Writes part of an object's changes now. They are written again by the next flush. */
MUST_CHECK int node_write_early(model_object *object, zarr_edit edit, error_report *error);
/* Hands the changes of a committed type or a placeholder to its group. */
MUST_CHECK int node_store_in_parent(model_object *object, error_report *error);
/* Writes the `_hdf5` node of each group. */
MUST_CHECK int nodes_write_extras(model_file *file, model_object *const *groups, size_t group_count,
                                  error_report *error);
/* Drops changes that can never be stored, so that they do not hold back the rest. The flush
 * reports the cause. */
void node_give_up(model_object *object, unsigned changes, const char *cause);

/* ahead.c */

void ahead_note_closed(model_object *object);
/* Starts a batch, if enough datasets have been closed. */
void ahead_step(model_file *file);
void ahead_wait(model_file *file);

/* file.c */

/* Whether this process is a forked child of the one that opened it (invariant 11). */
bool file_is_inherited(const model_file *file);

/* root_open.c and root_create.c */

/* Finds the store's format, and loads its top. */
MUST_CHECK int root_open(model_file *file, error_report *error);
/* Makes an empty store, in place of one that is there if `truncate` allows. */
MUST_CHECK int root_create(model_file *file, bool truncate, const model_properties *properties,
                           error_report *error);
/* Removes every key of the store. */
MUST_CHECK int root_delete(model_file *file, error_report *error);
/* A truncation that a crash cut short leaves an empty root, and a writer removes the rest. */
bool root_is_truncated(const model_file *file);
MUST_CHECK int root_finish_truncation(model_file *file, error_report *error);
/* Says that there is no store, and gives -1. */
int root_missing(error_report *error);
/* Whether the top of the store has metadata. */
MUST_CHECK int root_exists(kv_store *store, bool *exists, error_report *error);

/* flush.c */

MUST_CHECK int flush_elements(model_file *file, error_report *error);
/* With `closing`, orphans are removed too. */
MUST_CHECK int flush_file(model_file *file, bool closing, error_report *error);
/* For a failure that no call could report, or that other members have yet to hear of. */
void file_keep_late_error(model_file *file, const error_report *error);
MUST_CHECK int file_take_late_error(model_file *file, error_report *error);

/* team.c and team/write.c */

/* Whether another process changes the store's metadata for this one. */
bool team_follows(const model_file *file);
/* Waits for every member, and fails if the status of any says so. `team` may be NULL. */
MUST_CHECK int team_agree(model_team *team, int status, error_report *error);
/* The same, and then gives every member the leader's bytes. */
MUST_CHECK int team_share(model_team *team, int status, byte_buffer *bytes, error_report *error);
/* The same as team_agree, and late errors count too. */
MUST_CHECK int team_wait(model_file *file, int status, error_report *error);
/* Stores the waiting elements, and waits, so that the leader may move or delete keys. */
MUST_CHECK int team_begin(model_file *file, error_report *error);
/* Each lets later reads see other members' elements. The second also stores this member's. */
void team_forget(model_file *file);
MUST_CHECK int team_show_dataset(model_object *object, error_report *error);
MUST_CHECK int team_write(model_file *file, const team_transfer *call, error_report *error);

/* target.c */

uint64_t token_new(model_file *file);
/* Of a node that has none stored. */
uint64_t token_from_name(const model_object *group, const char *name);
/* Borrowed. Gives NULL for an object that is gone. */
MUST_CHECK int target_seek(model_file *file, const model_target *target, model_object **object,
                           error_report *error);
MUST_CHECK int file_load_all(model_file *file, error_report *error);

#endif
