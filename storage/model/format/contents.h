/* Which keys under a prefix are the store's, and so may be destroyed with it (invariant 9).
 *
 * They are the documents of the nodes that a reader finds, keys in an array that are spelt as its
 * chunks are, and what a killed writer left. Any other key is a user's own file. */
#ifndef STORAGE_MODEL_FORMAT_CONTENTS_H
#define STORAGE_MODEL_FORMAT_CONTENTS_H

#include "storage/zarr/root.h"

typedef enum key_kind {
    KEY_OTHER,
    KEY_DOCUMENT,
    KEY_DATA,
} key_kind;

/* Set the first two members, and leave the rest zero. */
typedef struct store_contents {
    kv_store *store;
    int format;
    /* By prefix, the key of each array's first chunk, and a mark for any other node. It tells
     * chunks from other files after the documents have gone. */
    json *nodes;
    json *entries;      /* the root's consolidated metadata, which saves reading documents */
    const char *prefix; /* borrowed */
    kv_listing keys;    /* whole keys; a prefix is a symbolic link to a directory */
    key_kind *kinds;
    const char *other; /* one of the user's keys, or NULL */
} store_contents;

/* Sets the format, and adds the root. The error is ERROR_NOT_FOUND where there is no root, and
 * ERROR_EXISTS where a file has the name of its document and is something else. */
MUST_CHECK int contents_read_root(store_contents *contents, error_report *error);
/* Adds a node whose document is not in the store. NULL stands for one that is not known. */
MUST_CHECK int contents_add_node(store_contents *contents, const char *prefix, const json *document,
                                 error_report *error);
/* Lists and sorts the keys under the prefix of a node that has been added, or one for unlinked
 * objects. It follows no symbolic link. */
MUST_CHECK int contents_read(store_contents *contents, const char *prefix, error_report *error);
/* What a key is, or would be if the store had it. */
MUST_CHECK int contents_kind_of(const store_contents *contents, const struct kv_entry *entry,
                                key_kind *kind, error_report *error);
/* Deletes the store's keys, documents first, but for the root's zarr.json. */
MUST_CHECK int contents_delete(const store_contents *contents, error_report *error);
void contents_free(store_contents *contents);

/* The hint "nodes" of a root that is being cleared. NULL when out of memory. */
json *contents_to_hint(const store_contents *contents);

/* Whether a key, from a node's prefix on, ends as a chunk of ours in this Zarr version does. */
bool contents_ends_as_chunk(const char *key, int format);

#endif
