/* A store of byte strings by key. Safe from any thread.
 *
 * A put is atomic. A missing key is KV_ABSENT, never an error, and nothing else is KV_ABSENT.
 * A key is names joined by '/', relative to the store; one with an empty name, "." or ".." is
 * refused. A prefix is "" for the whole store, or a key followed by '/'. A failure's message names
 * the key, the store and the cause.
 *
 * A put or update that fails leaves the store as it was. Deleting needs no free space, and the
 * store can use what it frees at once. When file descriptors run out, requests wait for each other,
 * and only one that fails alone reports it.
 *
 * Writes of one key take turns, across processes too, so an update undoes no other. On a server
 * that ignores conditions, whole writers take turns instead, each from its first write to its
 * flush. */
#ifndef STORAGE_KV_KV_H
#define STORAGE_KV_KV_H

#include "common/buffer.h"

#include <stdbool.h>

typedef struct kv_store kv_store;

typedef enum kv_status {
    KV_FAILED = -1,
    KV_OK = 0,
    KV_ABSENT,
    KV_CONFLICT, /* the request's condition did not hold */
} kv_status;

typedef enum kv_mode {
    KV_READ,
    KV_WRITE,
    KV_CREATE,  /* makes an empty store where there is none; an ordinary file is ERROR_EXISTS */
    KV_REPLACE, /* the same, but an ordinary file gives way */
    KV_JOIN,    /* writes to a store that another process has only just created */
} kv_mode;

/* What a new store at a path is. */
typedef enum kv_container {
    KV_CONTAINER_AUTO, /* the name decides */
    KV_CONTAINER_DIRECTORY,
    KV_CONTAINER_ZIP,
} kv_container;

/* HDF5's lock on a store that is one file: shared by readers, exclusive for a writer, and held
 * until the close. An open that cannot have it fails with EAGAIN. Programs take turns by it, and no
 * promise of this header depends on it. In either container, the setting also decides whether a
 * writer goes on where the file system has no locks. */
typedef enum kv_locking {
    KV_LOCK_NEVER,
    KV_LOCK_IF_SUPPORTED, /* by the file system */
    KV_LOCK_ALWAYS,
    KV_LOCK_AMONG_RANKS, /* never, and there are other writers: a file system with no locks fails */
} kv_locking;

/* Of a store that is not one file, where every reader fetches it with the root's document. */
enum {
    LARGEST_KEPT_USER_BLOCK = 16 << 20
};

typedef struct kv_settings {
    kv_container container;
    kv_locking locking;
    uint64_t user_block; /* of a new store: 0, or a power of two from 512 */
    bool sync;
    bool anonymous;
    bool forbids_missing; /* for a reader, a chunk that a server forbids is KV_ABSENT */
    unsigned connections;
    /* Optional, and borrowed. No one reads a key that starts so while it is first written, or after
     * a crash. That write then need not be atomic, and is cheaper. A move out of it may leave
     * an empty directory, for kv_delete_prefix. */
    const char *private_prefix;
    /* Optional, and borrowed during the open: prefixes, as in allow.h. With it, even if it is
     * empty, a symbolic link is read through only where it leads into the store or one of those. */
    const char *allowed;
    /* Both optional, and borrowed until the root has been read: the prefixes that chunk references
     * may lead to, and the branch, tag or snapshot of a store that has those. */
    const char *allowed_references;
    const char *version;
} kv_settings;

/* Stores are opened by name: see resolver/resolver.h. */

/* A store may hold finished writes back from other processes, or from the disk, until this
 * returns. It also reports lines that the request log has lost. */
MUST_CHECK int kv_flush(kv_store *store, error_report *error);
/* Says whether many requests follow closely. Until that is taken back, or the next kv_flush, the
 * store may keep other processes waiting, so the caller must not wait for them. */
void kv_expect_burst(kv_store *store, bool is_expected);
/* Turns the setting `sync` on, for what is written from now on. */
void kv_require_sync(kv_store *store);
/* For SWMR: a writer's lock admits readers from now on, and a reader's lock ends. */
void kv_relax_lock(kv_store *store);
/* Does all of a close that can fail, such as compacting, and leaves the store open. */
MUST_CHECK int kv_prepare_close(kv_store *store, error_report *error);
/* Does that, and frees the store even when it fails. No request may be in flight. NULL is allowed.
 */
int kv_close(kv_store *store, error_report *error);

/* An absolute path with links resolved, or a tidy URL, for messages and for opening the store
 * again. Two stores can have the same location: compare their identities. */
const char *kv_location(const kv_store *store);

/* Sets members of a JSON object to what only the store knows: the "container" that it is, and its
 * "snapshot", "branches" and "tags". Most stores set none. */
struct json;
MUST_CHECK int kv_describe(kv_store *store, struct json *facts, error_report *error);

/* The descriptor of a store that is one local file, borrowed until the close. Else NULL. */
const int *kv_descriptor(const kv_store *store);

/* A number that changes when any key is replaced or removed, as far as requests have seen. It costs
 * no request. It is 0 for a store that has none. */
uint64_t kv_revision(kv_store *store);

/* Equal for two stores exactly when they hold the same keys: one directory, whatever it is called
 * by now, or one endpoint, bucket, prefix and query. It has no padding, so it can be a map's key.
 */
typedef struct kv_identity {
    uint64_t words[4];
} kv_identity;

kv_identity kv_identity_of(const kv_store *store);
bool kv_identity_equal(kv_identity a, kv_identity b);
/* For tables of open stores. */
enum {
    KV_IDENTITY_BUCKETS = 1024
};
size_t kv_identity_bucket(kv_identity identity);

/* These do not change while a store is open. */
typedef struct kv_capabilities {
    /* kv_start returns before the work is done. A request's buffers must outlive the call, and no
     * worker need wait for it. */
    bool is_asynchronous;
    /* Each request is a slow round trip, which may fail for reasons that say nothing about the
     * object. Make few and large ones, and keep many in flight. */
    bool has_latency;
    bool can_list;
    /* kv_move_prefix is one atomic step, which fails with ERROR_EXISTS if the target is taken. */
    bool moves_atomically;
    /* That step costs no more than a put, so new keys may be written elsewhere and then moved. */
    bool moves_cheaply;
    /* kv_reader works, and small ranges are cheap. */
    bool has_readers;
    /* Any part of a put but the last may have no data. It stands for zeros, which cost nothing. Not
     * while puts are held for a batch. */
    bool has_holes;
    /* kv_put_all costs much less than its puts would alone. */
    bool puts_together;
    /* The key "a" and keys under "a/" cannot both exist. */
    bool keys_block_prefixes;
    /* Another program has added to an archive of ours, and left consolidated metadata behind. */
    bool is_amended;
    /* It has its documents in memory, so consolidated metadata saves nothing, and may be stale. */
    bool holds_documents;
    /* The store relies on a library whose exit handler may run before HDF5's. An exit handler that
     * is registered after the store was opened can still flush it. */
    bool stops_early_at_exit;
    /* In bytes. A put or update of a longer key fails with ERROR_INVALID and ENAMETOOLONG. An
     * atomic move does not look at the keys that it moves, so its caller must. */
    size_t longest_key;
    /* The bytes at the start of a store that is one file, which are the user's own. */
    uint64_t user_block;
} kv_capabilities;

kv_capabilities kv_capabilities_of(const kv_store *store);
/* Whether keys under the prefix get other permissions than those at the top. Keys under the private
 * prefix have the top's until they are moved, so these are safer written in place. */
bool kv_is_set_apart(kv_store *store, const char *prefix);
/* Fails as the put of a key of this length would. */
MUST_CHECK int kv_check_length(const kv_store *store, size_t length, error_report *error);

/* Whether a failure came from a full disk or an exhausted quota. */
bool kv_lacks_space(const error_report *error);

/* Changes when the object does. Empty when the server gave none. */
typedef struct kv_version {
    char tag[96];
} kv_version;

typedef enum kv_operation {
    KV_GET,        /* the whole object, into `body`; larger than `limit` is an error */
    KV_GET_RANGE,  /* `limit` bytes from `offset`, into `body`; fewer where the object ends */
    KV_GET_SUFFIX, /* the last `limit` bytes, into `body` */
    KV_STAT,       /* only `version` and `object_size` */
    KV_PUT,        /* `parts`, joined */
    KV_UPDATE,     /* an atomic read-modify-write, by `change` */
    KV_DELETE,     /* a missing key is KV_OK */
    KV_LIST,       /* the names directly under the prefix in `key`, into `listing` */
    KV_LIST_ALL,   /* every key at any depth under it, relative to it */
} kv_operation;

typedef enum kv_condition {
    KV_ALWAYS,
    KV_IF_VERSION, /* gets and puts: the object is there, at `version` */
    KV_IF_ABSENT,  /* puts */
} kv_condition;

typedef enum kv_decision {
    KV_CHANGE_FAILED = -1,
    KV_CHANGE_KEEP,
    KV_CHANGE_REPLACE,
    KV_CHANGE_EDITED, /* the bytes of `current`, a private copy, were changed in place */
    KV_CHANGE_DELETE, /* not for a store with latency, where a rival's change may go too */
} kv_decision;

/* Fills the empty `replacement` from `current`, which is NULL when the key is absent. It runs on
 * the caller's thread or the executor's, and again after each conflict, even when its own write had
 * landed: so it must give the same result when applied twice. It may not wait for another request.
 */
typedef kv_decision (*kv_change)(void *context, const byte_view *current, byte_buffer *replacement,
                                 error_report *error);

/* Sorted by name. The store's own temporary files are left out. */
typedef struct kv_listing {
    struct kv_entry {
        char *name;
        bool is_prefix;
        uint64_t size;    /* KV_LIST_ALL only */
        uint64_t version; /* a hash of the object's, where a server lists that; else 0 */
    } * entries;
    size_t count;
    size_t capacity;
} kv_listing;

typedef struct kv_request {
    kv_operation operation;
    const char *key;
    kv_condition condition;
    uint64_t offset;
    uint64_t limit;  /* 0 is no limit, for KV_GET and KV_UPDATE */
    bool first_page; /* of a listing: the first page that has any names will do */
    const byte_view *parts;
    size_t part_count;
    /* KV_LIST_ALL: a symbolic link to a directory is listed as a prefix, and is not followed. Sizes
     * may be left out. */
    bool stays_inside;
    kv_change change;
    bool likely_absent; /* KV_UPDATE: try to create the object before reading it */
    bool is_chunk;      /* of a get: see the setting `forbids_missing` */
    bool skips_crc;     /* of a get: an archive's entry is given even if it is damaged */
    bool wants_latest;  /* of a get or stat: even if another program has added to an archive */
    /* KV_UPDATE, optional: what the object held at `version`. A store with latency tries the change
     * on that before it reads. */
    const byte_view *likely_current;
    void *context; /* the caller's, and the first argument of `change` */

    kv_status status;
    kv_version version; /* given with KV_IF_VERSION; set to the version read or written */
    uint64_t object_size;
    /* Of a get: the seconds by which the object's last change lies before the store's first reply,
     * by the server's clock. It is -1 where that is later or unknown, or the store is local, and
     * INT64_MAX, for absent keys too, in a store that is tied to one version. */
    int64_t age;
    byte_buffer body; /* replaced; may come with capacity to reuse */
    kv_listing listing;
    error_report error;

    void (*done)(struct kv_request *request);
    struct request_batch *batch; /* kv_run's own */
    bool is_step; /* a backend's own: part of a larger operation, which words its failure */
    struct kv_request *next; /* a backend's own */
    struct {                 /* a backend's own: what a server said of the object */
        int64_t idle;        /* seconds since its last change, or -1 */
        int64_t modified;    /* the time of that change, or -1 */
        uint64_t etag;       /* its kv_etag_hash, or 0 if it gave none */
    } reply;
} kv_request;

/* Starts a request, and calls its `done` once, on any thread, perhaps before returning. `done`
 * must be brief. A store that is not asynchronous does the work on the calling thread. */
void kv_start(kv_store *store, kv_request *request);
/* Runs one request to its end. */
MUST_CHECK kv_status kv_run(kv_store *store, kv_request *request);
/* Runs all to their ends, in parallel. Fails when any did; each has its own status. */
MUST_CHECK int kv_run_all(kv_store *store, kv_request *requests, size_t count, error_report *error);
/* As kv_start for each of these puts, which have different keys. It reorders the list. */
void kv_put_all(kv_store *store, kv_request **requests, size_t count);
/* Frees the body and the listing. */
void kv_request_free(kv_request *request);
/* The same for each, and their keys too, which are from malloc. */
void kv_requests_free_with_keys(kv_request *requests, size_t count);
/* What follows the last slash of a key or a path, or all of it. */
const char *kv_last_name(const char *key);

/* Removes every key under a prefix, in no set order. */
MUST_CHECK int kv_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int kv_delete_keys(kv_store *store, const char *const *keys, size_t count,
                              error_report *error);
/* Moves every key under `from` to `to`, which holds none. A store without `moves_atomically`
 * copies all before it deletes any, and keys whose last name is in the NULL-terminated
 * `metadata_names` are copied last and deleted first. */
MUST_CHECK int kv_move_prefix(kv_store *store, const char *from, const char *to,
                              const char *const *metadata_names, error_report *error);

/* Has the server copy keys to another store in the same bucket, in no set order. Fails with
 * ERROR_UNSUPPORTED for any other two stores. */
MUST_CHECK int kv_copy_keys(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                            error_report *error);

/* The keys of the temporary files that killed writers left, for kv_delete_keys. Removing one that
 * is still being written does no harm: its writer starts again. On object storage they are the
 * leases of dead writers. */
MUST_CHECK int kv_list_leftovers(kv_store *store, kv_listing *listing, error_report *error);
bool kv_listing_has(const kv_listing *listing, const char *name, bool is_prefix);
void kv_listing_free(kv_listing *listing);

/* One version of an object, held open for many small reads by one thread. Until the close, that
 * thread must not wait for another's requests, which may be waiting for its file descriptor. */
typedef struct kv_reader {
    kv_store *store;
    const char *key; /* borrowed */
    uint64_t size;
    kv_version version;
    uint64_t bytes_read; /* counted in the statistics at the close */
    bool is_stale;       /* a read has found that the object is gone */
    union {              /* the store's own */
        int file;
        void *object;
    };
} kv_reader;

typedef struct kv_destination {
    void *data;
    size_t size;
} kv_destination;

MUST_CHECK kv_status kv_reader_open(kv_store *store, const char *key, kv_reader *reader,
                                    error_report *error);
/* Fills each destination in turn from the bytes at `offset`. Too few bytes is an error. */
MUST_CHECK int kv_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                              size_t count, error_report *error);
/* Call after the last read, even one that failed. KV_CONFLICT when the object has been replaced
 * and the store did not keep the old one: what was read then means nothing, and a get will do
 * better. Fails when another program changed the file in place: a read that races a truncation can
 * succeed, and give zeros. */
MUST_CHECK kv_status kv_reader_confirm(kv_reader *reader, error_report *error);
void kv_reader_close(kv_reader *reader);

#endif
