/* The node at the top of a store, which decides the store's Zarr format. Format 3 wins. */
#ifndef STORAGE_ZARR_ROOT_H
#define STORAGE_ZARR_ROOT_H

#include "storage/zarr/consolidated.h"

/* What to do with the root's consolidated metadata. */
typedef enum zarr_root_mode {
    ZARR_ROOT_ALONE,         /* give no entries */
    ZARR_ROOT_WITH_ENTRIES,  /* give its entries, if it is present */
    ZARR_ROOT_TRUST_ENTRIES, /* in format 2, also save requests by taking the root from them */
} zarr_root_mode;

/* Owns what it points to. */
typedef struct zarr_root {
    int format;     /* 2 or 3; 0 when the store has no root */
    zarr_node node; /* it has a document, or damage */
    json *entries;
    consolidated_version version;
    bool has_version; /* false for format 2 with ZARR_ROOT_ALONE, which does not read .zmetadata */
} zarr_root;

/* The caller clears the root, after a failure too. */
MUST_CHECK int zarr_root_read(kv_store *store, zarr_root_mode mode, zarr_root *root,
                              error_report *error);
void zarr_root_clear(zarr_root *root);

/* Stores a group with no members as the root. With `version`, it gets consolidated metadata. Fails
 * with ERROR_EXISTS if the condition does not hold. May change the document. */
MUST_CHECK int zarr_root_write(kv_store *store, int format, json *document, kv_condition condition,
                               consolidated_version *version, error_report *error);

/* Whether this key, at the top, makes a store. */
bool zarr_is_root_key(const char *key);
/* Looks for those keys, and reads none of them. */
MUST_CHECK int zarr_root_exists(kv_store *store, bool *exists, error_report *error);
/* Reports ERROR_NOT_FOUND, "`name` is not a Zarr store", and gives -1. */
int zarr_root_missing(const char *name, error_report *error);

#endif
