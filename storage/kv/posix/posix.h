/* The store in a directory, as its files share it.
 *
 * Reads follow symbolic links, since annexed data sets are made of them. Writes and deletes reach
 * their directory a name at a time and never through a link, so they stay inside the store. */
#ifndef STORAGE_KV_POSIX_POSIX_H
#define STORAGE_KV_POSIX_POSIX_H

#include "storage/kv/backend.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#define TEMPORARY_PREFIX ".vol-zarr-partial-"

typedef struct posix_store {
    kv_store base;
    /* Held open from first use, so that a renamed store does not read as an empty one. */
    atomic_int root;
} posix_store;

/* directory.c */

/* Gives the store's own descriptor. */
MUST_CHECK kv_status posix_root(posix_store *store, bool create, int *root, error_report *error);
/* Opens the directory that the first `length` bytes of `path` name, to change it. */
MUST_CHECK kv_status posix_enter(posix_store *store, const char *path, size_t length, bool create,
                                 int *directory, error_report *error);
void posix_leave(posix_store *store, int directory);
/* Makes a file or a directory's entries durable, if the store is set to. */
MUST_CHECK int posix_sync(const posix_store *store, int file, error_report *error);
/* Removes the directories above `path` that are empty. */
void posix_prune(posix_store *store, const char *path);
/* What a failed look-up with this errno code means. */
MUST_CHECK kv_status posix_absence(int root, int code, error_report *error);

static inline bool posix_is_temporary(const char *name)
{
    return strncmp(name, TEMPORARY_PREFIX, sizeof TEMPORARY_PREFIX - 1) == 0;
}

/* read.c */

kv_version posix_version(const struct stat *status);
/* Completes a reader whose file is open. A directory is KV_ABSENT. */
MUST_CHECK kv_status posix_describe(kv_reader *reader, error_report *error);
MUST_CHECK kv_status posix_reader_open(kv_reader *reader, error_report *error);
MUST_CHECK int posix_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                                 size_t count, error_report *error);
void posix_reader_close(kv_reader *reader);

/* replace.c */

/* Gives `name` this content in one step, and sets the request's version and size. KV_CONFLICT
 * when `exclusive` and the name is taken; KV_ABSENT when the directory went away meanwhile. */
MUST_CHECK kv_status posix_replace(const posix_store *store, int directory, const char *name,
                                   const byte_view *parts, size_t count, bool exclusive,
                                   kv_request *request);

/* lock.c */

/* A lock on the file that a name stands for. It ends with its process, leaves nothing on disk,
 * excludes other threads too, and a forked child does not hold it. */
typedef struct posix_lock {
    int file;
    struct posix_lock *next;
} posix_lock;

MUST_CHECK kv_status posix_lock_acquire(int directory, const char *name, posix_lock *lock,
                                        error_report *error);
void posix_lock_release(posix_lock *lock);

/* write.c */

/* A put, an update or a delete. */
MUST_CHECK kv_status posix_write(posix_store *store, kv_request *request);

/* tree.c */

MUST_CHECK int posix_list(posix_store *store, kv_request *request);
MUST_CHECK int posix_list_leftovers(kv_store *store, kv_listing *listing, error_report *error);
MUST_CHECK int posix_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int posix_move_prefix(kv_store *store, const char *from, const char *to,
                                 const char *const *metadata_names, error_report *error);

#endif
