/* What the files of this folder share. */
#ifndef STORAGE_KV_REFERENCE_ICECHUNK_INTERNAL_H
#define STORAGE_KV_REFERENCE_ICECHUNK_INTERNAL_H

#include "common/json.h"
#include "common/limits.h"
#include "storage/kv/reference/icechunk/flatbuffer.h"
#include "storage/kv/reference/icechunk/icechunk.h"

enum {
    ID_SIZE = 12,
    ID_LENGTH = 20, /* as text */
    NODE_ID_SIZE = 8,
    FILE_KEY_SIZE = sizeof "snapshots/" + ID_LENGTH,
};

/* file.c */

typedef enum file_type {
    FILE_SNAPSHOT = 1,
    FILE_MANIFEST = 2,
    FILE_REPO = 6,
} file_type;

/* Gives `text`. An ID with no data is spelt as "". */
const char *id_spell(byte_view id, char text[ID_LENGTH + 1]);
bool id_is_spelt(const char *text);
bool file_has_magic(byte_view file);
/* A request for a file of that type. */
kv_request file_request(file_type type, const char *key);
/* Gives the flatbuffer in the reply to such a request, whose body it frees. */
MUST_CHECK int file_unpack(const kv_store *home, kv_request *reply, file_type type,
                           byte_buffer *payload, error_report *error);
/* Whether the ID in the root table is the one that ends the key. */
bool file_has_own_id(flat_reader *flat, const char *key);
/* Reports that the file is damaged, and gives -1. */
int file_refuse(const kv_store *home, const char *key, error_report *error);

/* version.c */

/* What a repository's entry point says. */
typedef struct repository_entry {
    char snapshot[ID_LENGTH + 1]; /* empty if there is no repository */
    byte_buffer repo;             /* the flatbuffer of format version 2 */
} repository_entry;

/* The caller frees the entry's buffer, after a failure too. */
MUST_CHECK int version_find(kv_store *home, const kv_listing *top, repository_entry *entry,
                            error_report *error);
/* Adds the lists "branches" and "tags", unless the server keeps them to itself. */
MUST_CHECK int version_describe(kv_store *home, const repository_entry *entry, json *facts,
                                error_report *error);
/* The repository's configuration, as a flexbuffer. Format version 1 has none of that kind. */
byte_view version_configuration(const repository_entry *entry);

/* container.c */

#define CONTAINER_SCHEME "vcc://"

/* Appends the URL that "vcc://NAME/PATH" stands for. */
MUST_CHECK int container_expand(byte_view configuration, byte_view location, byte_buffer *url,
                                error_report *error);

/* snapshot.c */

typedef struct snapshot_node {
    char *prefix;
    byte_view id;
    byte_view document;
    bool is_array;
    flat_vector manifests;
    atomic_size_t last_found; /* among those */
} snapshot_node;

typedef struct icechunk_snapshot {
    byte_buffer bytes;
    snapshot_node *nodes; /* sorted by prefix, and the root is always there */
    size_t count;
} icechunk_snapshot;

/* An array's chunks in one manifest. */
typedef struct manifest_share {
    byte_view id;
    flat_vector extents;
} manifest_share;

typedef struct chunk_position {
    unsigned rank;
    uint32_t at[MAX_RANK];
} chunk_position;

/* The caller frees the snapshot, after a failure too. */
MUST_CHECK int snapshot_read(kv_store *home, const char *id, icechunk_snapshot *snapshot,
                             error_report *error);
void snapshot_free(icechunk_snapshot *snapshot);
/* The first node whose prefix is not less. */
snapshot_node *snapshot_search(const icechunk_snapshot *snapshot, const char *prefix,
                               size_t length);
/* The array whose prefix starts the key, or else the group that has its folder; or NULL. */
snapshot_node *snapshot_owner(const icechunk_snapshot *snapshot, const char *key);
manifest_share snapshot_share(const icechunk_snapshot *snapshot, const snapshot_node *array,
                              size_t index);
bool snapshot_covers(const icechunk_snapshot *snapshot, manifest_share share,
                     const chunk_position *position);

/* manifest.c */

typedef struct icechunk_manifest icechunk_manifest;

/* Takes over the payload, and checks all of it. The result has one user. */
MUST_CHECK int manifest_parse(const kv_store *home, const char *key, byte_buffer *payload,
                              icechunk_manifest **manifest, error_report *error);
icechunk_manifest *manifest_retain(icechunk_manifest *manifest);
/* NULL is allowed. */
void manifest_release(icechunk_manifest *manifest);
size_t manifest_size(const icechunk_manifest *manifest);
/* An array's references, which are known by their index. */
MUST_CHECK int manifest_chunks(const icechunk_manifest *manifest, byte_view node_id,
                               flat_vector *chunks, error_report *error);
/* Gives the chunk's size too. */
uint64_t manifest_position(const icechunk_manifest *manifest, flat_vector chunks, size_t index,
                           chunk_position *position);
/* Gives their count where the chunk is absent. */
size_t manifest_search(const icechunk_manifest *manifest, flat_vector chunks,
                       const chunk_position *position);
/* The reference may point into the manifest, and into `text`. */
MUST_CHECK int manifest_reference(icechunk_manifest *manifest, flat_vector chunks, size_t index,
                                  chunk_reference *reference, char text[MAX_LOCATION_SIZE],
                                  error_report *error);

/* cache.c */

typedef struct manifest_cache {
    hash_map entries;
    size_t bytes;
    uint64_t clock;
    unsigned generation; /* of the process that the rest is true of */
    unsigned loading;
    struct manifest_load *first_queued;
    struct manifest_load *last_queued;
} manifest_cache;

typedef struct manifest_waiter {
    /* Gets a manifest to release, or else the error. */
    void (*resume)(struct manifest_waiter *waiter, icechunk_manifest *manifest,
                   const error_report *error);
    struct manifest_waiter *next;
} manifest_waiter;

/* Leads to one `resume`, perhaps before it returns, and never on a network thread. */
void manifest_cache_get(manifest_cache *cache, kv_store *home, byte_view id,
                        manifest_waiter *waiter);
void manifest_cache_free(manifest_cache *cache);

/* get.c and list.c. Each leads to one kv_finish. */

#define DOCUMENT_NAME "zarr.json"

typedef struct icechunk_store {
    reference_store references;
    repository_entry entry;
    icechunk_snapshot snapshot;
    manifest_cache manifests;
} icechunk_store;

void icechunk_get(icechunk_store *store, kv_request *request);
void icechunk_list(icechunk_store *store, kv_request *request);

#endif
