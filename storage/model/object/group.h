/* A group's two tables in memory: its links by their HDF5 names, and its children, which are the
 * names directly under its prefix in the store. The folder load/ fills them on demand. */
#ifndef STORAGE_MODEL_OBJECT_GROUP_H
#define STORAGE_MODEL_OBJECT_GROUP_H

#include "common/map.h"
#include "storage/model/object/kinds.h"
#include "storage/zarr/consolidated.h"

enum {
    NO_ORDER = -1
};

typedef struct group_link {
    model_object *group;
    int link_class;
    bool utf8;
    int64_t order;
    model_object *owned; /* the object whose primary link this is, or NULL */
    model_target target; /* of an alias */
    byte_buffer value;   /* of a link that is not hard */
    char name[];
} group_link;

/* One that has been read and has no object holds leftovers, or a node whose name was taken. */
typedef struct group_child {
    model_object *object;
    bool is_read;
    bool is_unconfirmed; /* a writer has taken its document from consolidated metadata */
    char name[];
} group_child;

/* What is known of a group's own consolidated metadata. See save/consolidation.c. */
typedef struct group_consolidation {
    consolidated_version version;
    bool is_known;       /* the version has been read */
    bool is_marked;      /* the version is a withdrawal by this writer */
    bool is_owed;        /* this writer must see to it that it is restored */
    bool has_withdrawn;  /* this writer has, or has tried to, since it last restored it */
    bool is_new;         /* this writer made the store */
    bool is_stale;       /* it was found to differ from a node */
    bool is_abandoned;   /* a writer that may have died left it withdrawn */
    bool was_too_large;  /* for the writer before */
    bool has_writes;     /* below it, since the last flush */
    bool is_listed;      /* for a moment, in a list of groups */
    uint64_t checked_in; /* the number of the flush at or after which the mark was last seen */
    char *claim;         /* this writer's, or NULL */
    consolidated_patch patch;
    zarr_text latest;
} group_consolidation;

/* Links in one order. Those that were added since the last group_sort wait at the end. */
typedef struct sorted_links {
    group_link **links; /* NULL until they are first sorted */
    size_t count;
    size_t settled;
    group_link **memory; /* in which `links` moves up, as the first are removed */
    size_t capacity;
} sorted_links;

typedef struct group_state {
    hash_map links;
    hash_map children;
    size_t hidden_count;
    size_t opened_members;    /* one by one, from the store */
    size_t confirmed_members; /* compared with the store, after coming from consolidated metadata */
    sorted_links sorted[2];   /* by model_index */
    int64_t next_order;       /* NO_ORDER until it is known */
    bool is_listed;           /* `children` has every name */
    bool has_link_table;      /* `links` has those that are no nodes */
    bool is_loaded;           /* `links` is complete */
    bool is_verified;         /* and holds no alias that leads nowhere */
    bool is_created_here;
    uint64_t checked_version; /* of its document, when that was last found to be its own; or 0 */
    uint64_t checked_after;   /* the flush that came before its last check for a new group */
    char *trusted_path;       /* its key in the file's trusted documents, or NULL */

    json *link_table;            /* the document of the child that holds it, or NULL */
    byte_buffer link_table_text; /* see save/link_text.h */
    json *link_table_changes;    /* entries by name; null removes one */
    json *placeholder_changes;   /* the same, for the group's hints */
    bool has_new_link_count;
    uint64_t link_table_size_bound; /* as an object's size_bound */
    group_consolidation consolidation;
} group_state;

/* NULL where there is none in memory. */
group_link *group_get(const model_object *group, const char *name);
group_child *group_get_child(const model_object *group, const char *name);
/* Fails with ERROR_EXISTS where the name is taken. */
MUST_CHECK group_link *group_add_link(model_object *group, const char *name, int link_class,
                                      error_report *error);
/* Gives the child of that name, if there is one already. */
MUST_CHECK group_child *group_add_child(model_object *group, const char *name, error_report *error);
/* Frees the link. An object that it owned has no primary link then. */
void group_remove_link(group_link *link);
void group_remove_child(model_object *group, const char *name);
/* For a group whose tables hold all that there is. */
void group_set_loaded(model_object *group);
void group_state_free(group_state *state);

/* Made by another program, or stripped of its hints by one. */
bool group_is_foreign(const model_object *group);
/* A committed type that has users but no name is kept at a hidden link, whose name starts with '/'.
 */
bool link_is_hidden(const group_link *link);
/* The object behind a hard link, if it is in memory. It may be unloaded. */
model_object *link_loaded_target(const group_link *link);

/* These leave out hidden links. */
size_t group_link_count(const model_object *group);
/* Brings `sorted[index]` up to date. Sorting by creation also numbers the links that have no order.
 */
MUST_CHECK int group_sort(model_object *group, model_index index, error_report *error);
/* group_order.c, for group.c. */
void group_order_add(group_link *link);
void group_order_remove(group_link *link);

#endif
