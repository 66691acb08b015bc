/* Consolidated metadata, in which a group repeats the documents of all the nodes below it.
 *
 * "Entries" are a JSON object from paths, relative to the group, to documents as node.h has them.
 * The group's own path is "". Every write gives the metadata a fresh nonce, which is its version.
 * It can be withdrawn: readers then go to the nodes, and the next writer rebuilds it. In v2 that
 * deletes it, so it takes a group that is known to keep some. */
#ifndef STORAGE_ZARR_CONSOLIDATED_H
#define STORAGE_ZARR_CONSOLIDATED_H

#include "storage/zarr/node.h"

typedef enum consolidated_state {
    CONSOLIDATED_ABSENT,
    CONSOLIDATED_PRESENT,
    CONSOLIDATED_WITHDRAWN,
} consolidated_state;

typedef struct consolidated_version {
    consolidated_state state;
    char nonce[17]; /* empty where another program wrote it */
    int64_t age;    /* where it was read, as a kv_request's */
} consolidated_version;

/* One group's consolidated metadata. Each function that reads or writes it sets `version`. */
typedef struct consolidated_group {
    kv_store *store;
    int format;
    const char *prefix;
    consolidated_version version;
    bool is_kept; /* v2: metadata that is missing has been withdrawn */
} consolidated_group;

bool consolidated_can_withdraw(const consolidated_group *group);

/* Gives NULL entries unless the metadata is present. `entries` may be NULL. What cannot be
 * parsed counts as absent. */
MUST_CHECK int consolidated_read(consolidated_group *group, json **entries, error_report *error);
/* Of groups in one store, as one batch. */
MUST_CHECK int consolidated_read_versions(consolidated_group *groups, size_t count,
                                          error_report *error);
/* As consolidated_read, from a v3 group that has been read, whose `consolidated` it uses up. */
json *consolidated_take(zarr_node *node, consolidated_version *version);
/* The entries that current metadata would have, from the nodes. Damaged nodes are left out. */
MUST_CHECK int consolidated_scan(const consolidated_group *group, json **entries,
                                 error_report *error);
/* Gives a new v3 group's document consolidated metadata with no entries. */
MUST_CHECK int consolidated_start(json *document, consolidated_version *version,
                                  error_report *error);
/* The .zmetadata of a new v2 group, which lists only that group. */
MUST_CHECK int consolidated_print_first(const json *document, consolidated_version *version,
                                        byte_buffer *text, error_report *error);

/* A copy of a document that is good only for consolidated_patch, in little memory. */
json *consolidated_entry(const json *document, int format);
/* Enters nodes that were written after `version` was read. Where another writer came between, it
 * reads them again, or with `rebuild_on_conflict` all nodes. Absent metadata stays absent. NULL
 * stands for no entries. */
MUST_CHECK int consolidated_patch(consolidated_group *group, const json *entries,
                                  bool rebuild_on_conflict, error_report *error);
/* Writes the metadata anew from the nodes. With `create`, even where there is none. */
MUST_CHECK int consolidated_rebuild(consolidated_group *group, bool create, error_report *error);

/* These come before the change to the node. The first removes all below the path too. */
MUST_CHECK int consolidated_remove(consolidated_group *group, const char *path,
                                   error_report *error);
MUST_CHECK int consolidated_edit(consolidated_group *group, const char *path, zarr_edit edit,
                                 void *context, error_report *error);
MUST_CHECK int consolidated_withdraw(consolidated_group *group, error_report *error);

#endif
