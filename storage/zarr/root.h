/* The node at the top of a store, which decides the store's Zarr format. Format 3 wins. */
#ifndef STORAGE_ZARR_ROOT_H
#define STORAGE_ZARR_ROOT_H

#include "storage/zarr/consolidated.h"

/* What to do with the root's consolidated metadata. */
typedef enum zarr_root_mode {
    ZARR_ROOT_ALONE,         /* give no entries */
    ZARR_ROOT_WITH_ENTRIES,  /* give its entries, if it is present */
    ZARR_ROOT_TRUST_ENTRIES, /* in format 2, also save requests by taking the root from them */
    ZARR_ROOT_OUTLINE, /* as the last, but in format 3 they are for consolidated_parse_entry */
} zarr_root_mode;

/* Owns what it points to. */
typedef struct zarr_root {
    int format;     /* 2 or 3; 0 when the store has no root */
    zarr_node node; /* it has a document, or damage */
    json *entries;
    consolidated_version version;
    bool has_version; /* in format 2, only where there are entries */
} zarr_root;

/* The caller clears the root, after a failure too. */
MUST_CHECK int zarr_root_read(kv_store *store, zarr_root_mode mode, zarr_root *root,
                              error_report *error);
/* The same for a store that has just been opened by name. If its keys turn out to be those of a
 * repository, that takes its place, sooner than by resolver_fall_back. */
MUST_CHECK int zarr_root_find(kv_store **store, zarr_root_mode mode, zarr_root *root,
                              error_report *error);
void zarr_root_clear(zarr_root *root);

/* Stores a group as the root. With `lists_nothing`, a v3 root gets consolidated metadata with no
 * entries. Fails with ERROR_EXISTS if the condition does not hold. `written` is optional, and gets
 * the key that makes the root. */
MUST_CHECK int zarr_root_write(kv_store *store, int format, const json *document,
                               kv_condition condition, bool lists_nothing, zarr_text *written,
                               error_report *error);

/* Whether this key, at the top, makes a store. */
bool zarr_is_root_key(const char *key);
/* Looks for those keys, and reads none of them. */
MUST_CHECK int zarr_root_exists(kv_store *store, bool *exists, error_report *error);
/* Reports ERROR_NOT_FOUND, "`name` is not a Zarr store", and gives -1. */
int zarr_root_missing(const char *name, error_report *error);

#endif
