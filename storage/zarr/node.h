/* The metadata of groups and arrays, read and written in batches.
 *
 * A node's document has one form in memory: v3's zarr.json less its consolidated metadata, or v2's
 * .zarray or .zgroup with .zattrs as the member "attributes". */
#ifndef STORAGE_ZARR_NODE_H
#define STORAGE_ZARR_NODE_H

#include "common/json.h"
#include "storage/kv/kv.h"

/* The last names of metadata keys in either format, ending with NULL. */
extern const char *const zarr_metadata_names[];

/* A v3 group has this attribute while its consolidated metadata is withdrawn. */
#define ZARR_WITHDRAWN_ATTRIBUTE "_nc_hdf5_consolidating"

bool zarr_is_array(const json *document);
/* NULL when out of memory. */
json *zarr_group_document(int format);
/* Fails, naming the cause, unless this is a group that we understand in full. */
MUST_CHECK int zarr_group_check(const json *document, int format, error_report *error);

/* Owns all that it points to. Where there is no node, both `document` and `damage` are NULL. */
typedef struct zarr_node {
    char *prefix;
    json *document;
    char *damage;       /* why the document cannot be parsed */
    json *consolidated; /* v3: that member, or the text of ZARR_WITHDRAWN_ATTRIBUTE */
} zarr_node;

MUST_CHECK int zarr_nodes_read(kv_store *store, int format, zarr_node *nodes, size_t count,
                               error_report *error);
/* Whether a node lies a little below a prefix, as under a group that has no document. It looks at a
 * few names of each level, so that a tree of chunks costs little. */
MUST_CHECK int zarr_finds_node_below(kv_store *store, int format, const char *prefix, bool *found,
                                     error_report *error);
void zarr_node_clear(zarr_node *node);
/* Parses one metadata object, which must be a JSON object. */
MUST_CHECK int zarr_document_parse(byte_view text, const char *key, json **document,
                                   error_report *error);

/* Changes a document in place, as a kv_change does: on any thread, and perhaps more than once.
 * `existed` is false when the store had none, and the document is a copy of `known`. */
typedef int (*zarr_edit)(void *context, json *document, bool existed, error_report *error);

typedef struct zarr_write {
    char *prefix;
    const json *known;    /* as last read, or the whole of a new node */
    bool is_new;          /* otherwise a node that has vanished is an error, and is not restored */
    bool edits_known;     /* v3: where none is stored, `written` is `known` itself, not a copy */
    bool attributes_only; /* saves a request in v2 */
    zarr_edit edit;
    void *context;
    json *written; /* the result */
    char *refusal; /* or why the stored document cannot take the edit */
} zarr_write;

/* Frees the prefix and the results. */
void zarr_write_clear(zarr_write *write);
/* Edits each node's current document atomically, so that other writers' changes survive. A refusal
 * is no failure of the call. */
MUST_CHECK int zarr_nodes_write(kv_store *store, int format, zarr_write *writes, size_t count,
                                error_report *error);
/* Ends a node, in one step, and leaves what lies under it. */
MUST_CHECK int zarr_node_delete(kv_store *store, int format, const char *prefix,
                                error_report *error);

#endif
