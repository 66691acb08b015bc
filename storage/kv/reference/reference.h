/* A read-only store whose keys stand for bytes that lie elsewhere, mostly ranges of other objects.
 *
 * A format, such as Icechunk, finds a key's reference, and this folder fetches the bytes. A
 * reference is someone else's text: where it may lead, and with what credentials, is decided in
 * source.c alone. */
#ifndef STORAGE_KV_REFERENCE_REFERENCE_H
#define STORAGE_KV_REFERENCE_REFERENCE_H

#include "common/map.h"
#include "storage/kv/backend.h"

#define REFERENCE_WHOLE UINT64_MAX

enum {
    MAX_LOCATION_SIZE = 8192
};

typedef enum reference_kind {
    REFERENCE_INLINE,
    REFERENCE_OWN,     /* to a key of the home store, which never changes */
    REFERENCE_OUTSIDE, /* to a path or URL */
} reference_kind;

typedef struct chunk_reference {
    reference_kind kind;
    byte_view bytes; /* the value itself, or the text that says where it is */
    uint64_t offset;
    uint64_t size; /* or REFERENCE_WHOLE */
    /* What the source was when it was referenced. Each is 0 where that is not known. */
    uint64_t etag; /* its kv_etag_hash */
    int64_t modified;
} chunk_reference;

/* Gives NULL where no kind of store has such a URL. */
typedef kv_opener (*url_opener_finder)(const char *url);

/* The first member of each format's own struct. */
typedef struct reference_store {
    kv_store base;
    kv_store *home;   /* holds the references */
    bool has_escapes; /* in every URL, and not only in HTTP's */
    bool owns_home;   /* so a location inside it needs no permission */

    /* This folder's own. */
    kv_identity identity;
    url_opener_finder find_opener;
    char *allowed;
    char *directory; /* the working directory at the open, or NULL */
    hash_map sources;
    hash_map versions;
} reference_store;

/* Makes a store over `home`, which stays the caller's until reference_adopt. `state` tells this
 * version of the references from any other. Call reference_clear after a failure too. */
MUST_CHECK int reference_init(reference_store *store, const kv_backend *backend, kv_store *home,
                              const char *state, url_opener_finder find_opener,
                              error_report *error);
/* Counts the store as open, and gives it. */
kv_store *reference_adopt(reference_store *store);
/* Frees what reference_init made, but for the location. */
void reference_clear(reference_store *store);
/* Reports that the location holds `what`, which cannot be written, and gives -1. */
int reference_refuse_writing(const char *location, const char *what, error_report *error);

/* For a format's backend. */
kv_capabilities reference_capabilities(const kv_store *store);
kv_identity reference_identity(const kv_store *store);

/* Answers a get or a stat, and leads to one kv_finish. The reference is NULL for an absent key, and
 * need not outlive the call. */
void reference_serve(reference_store *store, kv_request *request, const chunk_reference *reference);
/* Adds to a listing what it should show of a key that starts with its prefix. */
MUST_CHECK int reference_list(const reference_store *store, kv_request *request, const char *key,
                              uint64_t size);

/* A kv_opener for local files, to read. A key is a path below the location, and "" in a step is the
 * location itself. A reply has the file's time, and the ETag that Icechunk gives a file. */
MUST_CHECK kv_store *reference_open_files(const char *location, kv_mode mode,
                                          const kv_settings *settings, error_report *error);

#endif
