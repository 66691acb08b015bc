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

/* A group has this attribute, with a nonce, while its consolidated metadata is withdrawn. */
#define ZARR_WITHDRAWN_ATTRIBUTE "_nc_hdf5_consolidating"

typedef enum consolidated_state {
    CONSOLIDATED_ABSENT,
    CONSOLIDATED_PRESENT,
    CONSOLIDATED_WITHDRAWN,
} consolidated_state;

typedef struct consolidated_version {
    consolidated_state state;
    char nonce[17];  /* empty where another program wrote it */
    int64_t age;     /* where it was read, as a kv_request's */
    uint64_t stored; /* in v3, the zarr_version_hash of the group's document; or 0 */
} consolidated_version;

enum {
    ZARR_SMALL_TEXT = 64 << 10 /* sending so many bytes costs little more than the round trip */
};

/* A key's bytes at one version. */
typedef struct zarr_text {
    byte_buffer text;
    kv_version version;
} zarr_text;

bool zarr_is_array(const json *document);
/* NULL when out of memory. */
json *zarr_group_document(int format);
/* Fails, naming the cause, unless this is a group that we understand in full. */
MUST_CHECK int zarr_group_check(const json *document, int format, error_report *error);
/* Whether consolidated metadata may list it. A user's file may have a document's name, and one such
 * entry makes other readers refuse all. */
bool zarr_is_node(const json *document, int format);

/* Owns all that it points to. Where there is no node, both `document` and `damage` are NULL. */
typedef struct zarr_node {
    char *prefix;
    json *document;
    char *damage;       /* why the document cannot be parsed */
    kv_version version; /* of zarr.json, .zarray or .zgroup */
    int64_t age;        /* of the same, as a kv_request's */
    bool is_read;

    consolidated_version consolidated; /* of a group; in v2, only the mark of its withdrawal */
    bool keeps_text;                   /* set by the caller, to get the next two in v3 */
    byte_buffer text;                  /* all of zarr.json */
    byte_view holder;                  /* its consolidated metadata, if it has any */
    /* Set by the caller, to get only `text` until zarr_node_parse. It stays set only if the node
     * has a zarr.json. */
    bool is_unparsed;

    /* Optional: a zarr.json or .zattrs that the caller knows, and that then counts as empty. */
    byte_view expected;
    bool is_as_expected;
} zarr_node;

/* A version in less room. 0 stands for an unknown one. */
uint64_t zarr_version_hash(const kv_version *version);
/* That of an array's document now. 0 if it has none, or after a failure. */
uint64_t zarr_array_version(kv_store *store, int format, const char *prefix);

/* Fails if any could not be read. Those that could have `is_read` set, even so. */
MUST_CHECK int zarr_nodes_read(kv_store *store, int format, zarr_node *nodes, size_t count,
                               error_report *error);
/* Does nothing unless the node `is_unparsed`. */
MUST_CHECK int zarr_node_parse(zarr_node *node, error_report *error);
/* Whether a node lies a little below a prefix, as under a group that has no document. It looks at a
 * few names of each level, so that a tree of chunks costs little. */
MUST_CHECK int zarr_finds_node_below(kv_store *store, int format, const char *prefix, bool *found,
                                     error_report *error);
void zarr_node_clear(zarr_node *node);
/* Parses one metadata object, which must be a JSON object. Consolidated metadata stays printed. */
MUST_CHECK int zarr_document_parse(byte_view text, const char *key, json **document,
                                   error_report *error);

/* Changes a document in place, as a kv_change does: on any thread, and perhaps more than once.
 * `existed` is false when the store had none, and the document is a copy of `known`. */
typedef int (*zarr_edit)(void *context, json *document, bool existed, error_report *error);

typedef enum zarr_outcome {
    ZARR_WRITTEN,
    ZARR_REFUSED, /* the stored document cannot take the edit, so trying again is useless */
    ZARR_FAILED,
} zarr_outcome;

typedef struct zarr_write {
    char *prefix;      /* from malloc; NULL stands for a failed allocation */
    const json *known; /* as last read, or the whole of a new node */
    /* Optional: that document, if it may be edited in place of a copy. For a node that is not new,
     * that holds only while the stored text and `mark` have this zarr_text_hash. */
    json *editable;
    uint64_t editable_hash;
    const char *mark; /* the nonce of a group's withdrawal, or "", which `editable` leaves out */
    bool is_new;      /* otherwise a node that has vanished is refused, and not restored */
    bool attributes_only; /* saves a request in v2 */
    zarr_edit edit;
    void *context;
    const zarr_node *likely; /* optional: the stored node as just read, which saves a request */
    /* Optional: a zarr.json or .zattrs, and what the edit would make of it. */
    byte_view expected;
    byte_view edited;

    zarr_outcome outcome;
    bool was_as_expected;              /* so nothing was parsed, and `written` is NULL */
    json *written;                     /* NULL where that is `editable` */
    byte_buffer unedited;              /* the stored text, if `editable` was edited in its place */
    uint64_t version;                  /* of an array's document, where that was read or written */
    byte_buffer text;                  /* as stored, where that is at hand */
    consolidated_version consolidated; /* of a v3 group, as it was written */
    bool has_shrunk;                   /* the stored text */
    error_report error;
} zarr_write;

/* Edits each node's current document atomically, so that other writers' changes survive. Each write
 * gets its own outcome. */
void zarr_nodes_write(kv_store *store, int format, zarr_write *writes, size_t count);
uint64_t zarr_text_hash(byte_view text, const char *mark);
/* After a failure, gives what `editable` was before, or NULL if it need not or cannot be undone. */
json *zarr_write_undo(const zarr_write *write);
/* Frees the prefix and what was written. */
void zarr_write_clear(zarr_write *write);
/* Ends a node, in one step, and leaves what lies under it. */
MUST_CHECK int zarr_node_delete(kv_store *store, int format, const char *prefix,
                                error_report *error);

/* A node's document, as the bytes to store. */
typedef struct zarr_node_text {
    const char *name;
    byte_buffer fields;
    byte_buffer attributes; /* v2's .zattrs, or empty */
} zarr_node_text;

/* The caller clears `text`, after a failure too. */
MUST_CHECK int zarr_node_print(const json *document, int format, zarr_node_text *text,
                               error_report *error);
void zarr_node_text_clear(zarr_node_text *text);
/* Stores the document under `from`, and moves that prefix to `to`. A move can fail after it has
 * taken effect, and `has_moved` tells. */
MUST_CHECK int zarr_node_put_and_move(kv_store *store, const zarr_node_text *text, const char *from,
                                      const char *to, bool *has_moved, error_report *error);

#endif
