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

enum {
    TEMPORARY_NAME_SIZE = sizeof TEMPORARY_PREFIX + 32
};

typedef struct disk_store {
    kv_store base;
    /* Held open from first use, so that a renamed store does not read as an empty one. */
    atomic_int root;
    kv_identity identity;
} disk_store;

/* directory.c */

/* Gives the store's own descriptor. */
MUST_CHECK kv_status disk_root(disk_store *store, bool create, int *root, error_report *error);
/* Opens the directory that the first `length` bytes of `path` name, to change it. */
MUST_CHECK kv_status disk_enter(disk_store *store, const char *path, size_t length, bool create,
                                int *directory, error_report *error);
void disk_leave(disk_store *store, int directory);
/* Makes a file or a directory's entries durable, if the store is set to. */
MUST_CHECK int disk_sync(const disk_store *store, int file, error_report *error);
/* Removes the directories above `path` that are empty. */
void disk_prune(disk_store *store, const char *path);
/* What a failed look-up with this errno code means. */
MUST_CHECK kv_status disk_absence(int root, int code, error_report *error);
/* The same for a key. One behind a link to nothing, such as to a disk that is not mounted, fails.
 */
MUST_CHECK kv_status disk_key_absence(int root, const char *key, int code, error_report *error);

static inline bool disk_is_temporary(const char *name)
{
    return strncmp(name, TEMPORARY_PREFIX, sizeof TEMPORARY_PREFIX - 1) == 0;
}

/* read.c */

kv_version disk_version(const struct stat *status);
/* Completes a reader whose file is open. A directory is KV_ABSENT. */
MUST_CHECK kv_status disk_describe(kv_reader *reader, error_report *error);
MUST_CHECK kv_status disk_reader_open(kv_reader *reader, error_report *error);
MUST_CHECK int disk_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                                size_t count, error_report *error);
MUST_CHECK int disk_reader_confirm(kv_reader *reader, error_report *error);
void disk_reader_close(kv_reader *reader);

/* replace.c */

/* Gives `name` this content in one step, and sets the request's version and size. KV_CONFLICT
 * when `exclusive` and the name is taken; KV_ABSENT when the directory went away meanwhile. */
MUST_CHECK kv_status disk_replace(const disk_store *store, int directory, const char *name,
                                  const byte_view *parts, size_t count, bool exclusive,
                                  kv_request *request);

MUST_CHECK int disk_write_parts(int file, const byte_view *parts, size_t count,
                                error_report *error);

/* private.c */

bool disk_is_private(const disk_store *store, const char *key);
/* Writes a private key that is new. KV_CONFLICT leaves the request to the general path. */
MUST_CHECK kv_status disk_create_private(disk_store *store, kv_request *request);

/* lock.c */

/* A lock on the file that a name stands for. It ends with its process, leaves nothing on disk,
 * excludes other threads too, and a forked child does not hold it. */
typedef struct disk_lock {
    int file;
    struct disk_lock *next;
} disk_lock;

MUST_CHECK kv_status disk_lock_acquire(int directory, const char *name, disk_lock *lock,
                                       error_report *error);
void disk_lock_release(disk_lock *lock);

/* reclaim.c */

/* Bytes of a file that is dear enough to free. */
enum {
    WORTH_RECLAIMING = 256 << 10
};

/* Closes a file, in the background when that will free much. */
void disk_reclaim(int file);
/* Waits until those are closed, and says whether there were any. */
bool disk_await_reclaiming(void);

/* write.c */

/* A put, an update or a delete. */
MUST_CHECK kv_status disk_write(disk_store *store, kv_request *request);

/* list.c */

MUST_CHECK int disk_list(disk_store *store, kv_request *request);
MUST_CHECK int disk_list_leftovers(kv_store *store, kv_listing *listing, error_report *error);
/* Every entry, temporary files too. A directory that is not there has none. */
MUST_CHECK int disk_read_directory(int root, const char *path, bool follow, kv_listing *entries,
                                   error_report *error);
/* 1 or 0, or -1 after a failure. */
MUST_CHECK int disk_holds_objects(int root, const char *prefix, error_report *error);

/* tree.c */

MUST_CHECK int disk_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int disk_move_prefix(kv_store *store, const char *from, const char *to,
                                const char *const *metadata_names, error_report *error);

#endif
