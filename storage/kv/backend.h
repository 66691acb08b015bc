/* What a kind of store implements.
 *
 * kv.c has checked keys, prefixes and write permission before it calls any of these. A backend's
 * error gives the cause alone: the key and the store are put before it. */
#ifndef STORAGE_KV_BACKEND_H
#define STORAGE_KV_BACKEND_H

#include "storage/kv/kv.h"

typedef struct kv_backend {
    kv_capabilities (*capabilities)(const kv_store *store);
    kv_identity (*identity)(const kv_store *store);
    /* An asynchronous store has `start`, which leads to one kv_finish. Any other has `run`. */
    kv_status (*run)(kv_store *store, kv_request *request);
    void (*start)(kv_store *store, kv_request *request);
    union {
        void (*destroy)(kv_store *store);
        void (*close)(kv_store *store); /* OLD */
    };
    int (*delete_prefix)(kv_store *store, const char *prefix, error_report *error);
    int (*move_prefix)(kv_store *store, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error);

    /* Optional. */
    int (*flush)(kv_store *store, error_report *error);
    int (*finish)(kv_store *store, error_report *error); /* after the last flush */
    int (*delete_keys)(kv_store *store, const char *const *keys, size_t count, error_report *error);
    int (*list_leftovers)(kv_store *store, kv_listing *listing, error_report *error);

    /* Local stores only. A read is within the object's size. */
    kv_status (*reader_open)(kv_reader *reader, error_report *error);
    int (*reader_read)(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                       error_report *error);
    int (*reader_confirm)(kv_reader *reader, error_report *error); /* optional */
    void (*reader_close)(kv_reader *reader);
} kv_backend;

/* The first member of each backend's own struct. */
struct kv_store {
    const kv_backend *backend;
    char *location; /* malloc'd; kv_close frees it */
    kv_settings settings;
};

MUST_CHECK int disk_open(const char *path, kv_store **store, error_report *error);
MUST_CHECK int remote_open(const char *url, const kv_settings *settings, kv_store **store,
                           error_report *error);
void remote_shutdown(void);

/* The identity of whatever has this inode. */
struct stat;
kv_identity kv_identity_of_inode(const struct stat *status);
/* Makes the directory as the mode says, and holds it open. */
MUST_CHECK int disk_prepare(const char *path, kv_mode mode, error_report *error);
MUST_CHECK int disk_hold(kv_store *store, error_report *error);
MUST_CHECK char *disk_locate(const char *path, error_report *error);

bool kv_is_key(const char *text);
void kv_finish(kv_store *store, kv_request *request, kv_status status);

/* Runs a get or a stat through the backend's reader. */
MUST_CHECK kv_status kv_get_by_reader(kv_store *store, kv_request *request);
/* Fills the body with what a get or an update wants of an open object. */
MUST_CHECK int kv_read_body(kv_reader *reader, kv_request *request);
/* The bytes that a get wants from an object of `request->object_size`. Fails past a limit. */
MUST_CHECK int kv_wanted_range(kv_request *request, uint64_t *offset, uint64_t *size);
uint64_t kv_parts_size(const kv_request *request);

MUST_CHECK int kv_listing_add(kv_listing *listing, const char *name, size_t length, bool is_prefix,
                              uint64_t size, error_report *error);
/* Sorts, and drops repeats. */
void kv_listing_sort(kv_listing *listing);

#endif
