/* Consolidated metadata, in which a group repeats the documents of all the nodes below it.
 *
 * "Entries" are a JSON object from paths, relative to the group, to documents as node.h has them.
 * The group's own path is "". A writer withdraws the metadata before it changes a node, which sends
 * readers to the nodes, and restores it afterwards. Each of those steps sets a fresh nonce, so a
 * writer that finds its own knows that no other has changed a node meanwhile. */
#ifndef STORAGE_ZARR_CONSOLIDATED_H
#define STORAGE_ZARR_CONSOLIDATED_H

#include "storage/zarr/consolidated_patch.h"

/* One group's consolidated metadata. Each function that reads or writes it sets `version`. */
typedef struct consolidated_group {
    kv_store *store;
    int format;
    const char *prefix;
    consolidated_version version;
    bool is_kept; /* v2: metadata that is missing has been withdrawn */
    /* Optional. A document that this refuses is left alone, and counts as having none. */
    bool (*is_own)(const void *context, const json *document);
    const void *context;
    /* Optional, for v3: the document as last seen, which spares a slow store a request. */
    zarr_text *latest;
} consolidated_group;

/* Gives NULL entries unless the metadata is present. `entries` may be NULL. What cannot be
 * parsed counts as absent. */
MUST_CHECK int consolidated_read(consolidated_group *group, json **entries, error_report *error);
/* Of groups in one store, as one batch. Where one cannot be read, the others are set even so, and
 * its `is_read` is not. */
MUST_CHECK int consolidated_read_versions(consolidated_group *groups, size_t count, bool *is_read,
                                          error_report *error);
/* The entries that current metadata would have, from the nodes. Damaged nodes are left out. */
MUST_CHECK int consolidated_scan(const consolidated_group *group, json **entries,
                                 error_report *error);
/* Parses an entry that was left as text, or copies another. Gives NULL for a damaged one. */
MUST_CHECK int consolidated_parse_entry(const json *entry, json **document, error_report *error);

/* Marks the document of a new group with no members as having withdrawn its metadata. */
MUST_CHECK int consolidated_start(json *document, int format, consolidated_version *version,
                                  consolidated_patch *patch, error_report *error);
/* For metadata that has been seen to exist. The patch gets its lines if it was present, and forgets
 * all if not. `was_too_large` says that the last writer gave up. */
MUST_CHECK int consolidated_withdraw(consolidated_group *group, consolidated_patch *patch,
                                     bool *was_too_large, error_report *error);

typedef enum consolidated_outcome {
    CONSOLIDATED_DONE,
    CONSOLIDATED_OVERTAKEN, /* its version had changed */
    CONSOLIDATED_DISTURBED, /* so it had, and this writer has withdrawn it anew */
} consolidated_outcome;

/* Writes the metadata, on condition of its version, and clears the patch. Fails with
 * ERROR_UNSUPPORTED where it would be past the limit of a document. */
MUST_CHECK int consolidated_restore(consolidated_group *group, consolidated_patch *patch,
                                    consolidated_outcome *outcome, error_report *error);
/* After that failure, spares the next writer the attempt. */
MUST_CHECK int consolidated_give_up(consolidated_group *group, error_report *error);
/* Writes the metadata anew from the nodes, even where there is none. Where a writer is at work, it
 * stays withdrawn, and that writer will read the nodes when it closes. */
MUST_CHECK int consolidated_rebuild(consolidated_group *group, error_report *error);

/* What a writer claims while it may change a node below the prefix. From malloc, or NULL. */
char *consolidated_claim_name(const char *prefix);
/* Whether another writer has that claim. This one's ends. */
bool consolidated_is_claimed(const consolidated_group *group);

#endif
