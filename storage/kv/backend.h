/* What a kind of store implements, and helpers for that.
 *
 * Keys, prefixes and write permission have been checked before any of these is called. A backend's
 * error gives the cause alone: the key and the store are put before it.
 *
 * A function that fails with EMFILE or ENFILE must have closed what it opened, and is called again
 * when other threads have closed theirs. That does not hold for an asynchronous store, which deals
 * with descriptors.h itself. */
#ifndef STORAGE_KV_BACKEND_H
#define STORAGE_KV_BACKEND_H

#include "storage/kv/batch.h"
#include "storage/kv/claim.h"

#include <stdatomic.h>

typedef struct kv_backend {
    kv_capabilities (*capabilities)(const kv_store *store);
    kv_identity (*identity)(const kv_store *store);
    /* An asynchronous store has `start`, which leads to one kv_finish. Any other has `run`. */
    kv_status (*run)(kv_store *store, kv_request *request);
    void (*start)(kv_store *store, kv_request *request);
    void (*destroy)(kv_store *store); /* frees all but the location */

    /* For a store that can be written. */
    int (*delete_prefix)(kv_store *store, const char *prefix, error_report *error);
    int (*move_prefix)(kv_store *store, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error);
    int (*claim)(kv_store *store, kv_claim *claims, size_t count, error_report *error);
    void (*unclaim)(kv_store *store, const char *prefix);

    /* Optional. */
    /* Does those puts that it can do together, moves them to the front with their status, and
     * counts them. */
    size_t (*put_some)(kv_store *store, kv_request **requests, size_t count);
    int (*confirm_claims)(kv_store *store, error_report *error);
    void (*expect_burst)(kv_store *store, bool is_expected);
    int (*flush)(kv_store *store, error_report *error);
    /* After a flush that succeeded. The store stays usable, and may be closed again. */
    int (*close)(kv_store *store, error_report *error);
    int (*delete_keys)(kv_store *store, const char *const *keys, size_t count, error_report *error);
    /* Both stores have this backend. */
    int (*copy_keys)(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                     error_report *error);
    int (*list_leftovers)(kv_store *store, kv_listing *listing, error_report *error);
    int (*describe)(kv_store *store, struct json *facts, error_report *error);
    bool (*is_set_apart)(kv_store *store, const char *prefix);
    void (*relax_lock)(kv_store *store);
    uint64_t (*revision)(kv_store *store);
    const int *(*descriptor)(const kv_store *store);
    const kv_batch_steps *batch_steps;

    /* For a store that has readers. A read is within the object's size. */
    kv_status (*reader_open)(kv_reader *reader, error_report *error);
    int (*reader_read)(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                       error_report *error);
    kv_status (*reader_confirm)(kv_reader *reader, error_report *error); /* optional */
    void (*reader_close)(kv_reader *reader);
} kv_backend;

/* The first member of each backend's own struct. An opener sets the first two members. */
struct kv_store {
    const kv_backend *backend;
    char *location; /* from malloc */
    kv_settings settings;
    bool is_writable;
    atomic_bool syncs; /* the setting, or kv_require_sync since */
};

/* Opens one kind of store, at a path or a URL. Gives NULL after a failure. It sends no request. */
typedef kv_store *(*kv_opener)(const char *target, kv_mode mode, const kv_settings *settings,
                               error_report *error);
/* Runs an opener, and counts the store as open. */
MUST_CHECK int kv_open(kv_opener opener, const char *target, kv_mode mode,
                       const kv_settings *settings, kv_store **store, error_report *error);

bool kv_is_key(const char *text);
void kv_finish(kv_store *store, kv_request *request, kv_status status);

/* Runs a get or a stat through the backend's reader. */
MUST_CHECK kv_status kv_get_by_reader(kv_store *store, kv_request *request);
/* Fills the body with what a get or an update wants of an open object. */
MUST_CHECK int kv_read_body(kv_reader *reader, kv_request *request);
/* The bytes that a get wants from an object of `request->object_size`. Fails past a limit. */
MUST_CHECK int kv_wanted_range(kv_request *request, uint64_t *offset, uint64_t *size);
/* Equal however the tag is quoted, and whether or not it is weak. Never 0. */
uint64_t kv_etag_hash(byte_view tag);
uint64_t kv_parts_size(const kv_request *request);

MUST_CHECK int kv_listing_add(kv_listing *listing, const char *name, size_t length, bool is_prefix,
                              uint64_t size, error_report *error);
/* Sorts, and drops repeats. */
void kv_listing_sort(kv_listing *listing);

#endif
