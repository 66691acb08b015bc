/* What the files of the directory store share, lowest first. */
#ifndef STORAGE_KV_DIRECTORY_INTERNAL_H
#define STORAGE_KV_DIRECTORY_INTERNAL_H

#include "common/map.h"
#include "storage/kv/directory/directory.h"
#include "storage/kv/local_claims.h"
#include "storage/kv/local_file.h"

#include <limits.h>
#include <string.h>

#define TEMPORARY_PREFIX ".vol-zarr-partial-"
#define CLAIMS_NAME TEMPORARY_PREFIX "claims"
#define TURN_PREFIX TEMPORARY_PREFIX "turn-"

enum {
    TEMPORARY_NAME_SIZE = sizeof TEMPORARY_PREFIX + 32
};

/* A lock on the file that a name stands for. It ends with its process, leaves nothing on disk,
 * excludes other threads too, and a forked child does not hold it. */
typedef struct directory_lock {
    int file;
    ino_t held_here; /* the file, where it cannot be locked and only threads take turns; else 0 */
    struct directory_lock *next;
} directory_lock;

typedef struct node_access {
    local_access files;
    gid_t usual_group; /* that a new file gets there */
    bool is_read_only;
    bool is_set_apart; /* see kv_is_set_apart */
    bool has_members;  /* other nodes may lie below it */
} node_access;

typedef struct directory_store {
    kv_store base;
    int root; /* held open, so that a renamed store does not read as an empty one */
    kv_identity identity;
    size_t longest_key;
    atomic_bool has_synced_name;
    char *allowed; /* a copy of the setting */
    kv_locking locking;
    bool is_shared; /* other hosts may see it */

    uid_t user;
    node_access top_access;
    hash_map known_prefixes;
    _Atomic mode_t unmasked_bits;

    atomic_uint claims_generation; /* one more than that of the process that the rest is true of */
    directory_lock claims_lock;
    bool has_claims_file;
    local_claims claims;
} directory_store;

/* access.c */

void directory_read_access(const char *path, const struct stat *inode, node_access *access);
/* Of the deepest node that a key or prefix lies in. */
void directory_access_of(directory_store *store, const char *key, node_access *access);
/* For when nodes have gone or moved. */
void directory_forget_access(directory_store *store);
bool directory_is_set_apart(kv_store *store, const char *prefix);
/* Gives a tree from the private prefix the permissions of the prefix that it is about to take. */
MUST_CHECK int directory_adapt(directory_store *store, int parent, const char *name, const char *to,
                               error_report *error);
bool directory_denies_writing(int directory, const char *name);
/* As mkdirat. */
MUST_CHECK int directory_make(directory_store *store, int parent, const char *name,
                              const node_access *access);

/* lock.c */

/* Opens what is to be locked, so that no forked child keeps it open. Fails with errno. */
MUST_CHECK int directory_lock_open(int directory, const char *name, int flags,
                                   directory_lock *lock);
/* Call it before closing that. */
void directory_lock_forget(directory_lock *lock);
/* Has NFS forget the look-ups that the server has outdated. Gives the time of the last change. */
uint64_t directory_refresh(int directory);
bool directory_still_names(int directory, const char *name, int file);
/* What it means that a file could not be opened for a change, by errno. */
MUST_CHECK kv_status directory_open_failure(error_report *error);
/* With `create`, a missing file is made, with that access. */
MUST_CHECK kv_status directory_lock_acquire(const directory_store *store, int directory,
                                            const char *name, const local_access *create,
                                            directory_lock *lock, error_report *error);
/* The file stays open. */
void directory_lock_release(directory_lock *lock);

/* turn.c */

typedef struct directory_turn {
    bool is_held;
    directory_lock lock;
    int directory;
    char name[NAME_MAX + 1];
} directory_turn;

bool directory_may_be_shared(int directory);
/* The turn to change a name. KV_ABSENT when the directory has gone. */
MUST_CHECK kv_status directory_turn_take(const directory_store *store, const local_access *access,
                                         int directory, const char *name, directory_turn *turn,
                                         error_report *error);
void directory_turn_end(directory_turn *turn);
/* For a name or key that was missing: 1 if it is there after all, else 0, or -1 after a failure. */
MUST_CHECK int directory_look_again(int directory, const char *name, error_report *error);
MUST_CHECK int directory_look_again_at_key(int root, const char *key, error_report *error);

/* walk.c */

/* Opens the directory that the first `length` bytes of `path` name, to change it. Unless that
 * succeeds, `directory` is -1, which may be left like any other. */
MUST_CHECK kv_status directory_enter(directory_store *store, const char *path, size_t length,
                                     bool create, int *directory, error_report *error);
void directory_leave(directory_store *store, int directory);
/* Makes a file or a directory's entries durable, if the store is set to. */
MUST_CHECK int directory_sync(const directory_store *store, int file, error_report *error);
/* Removes the directories above `path` that are empty. */
void directory_prune(directory_store *store, const char *path);
/* What a failed look-up with this errno code means. */
MUST_CHECK kv_status directory_absence(int root, int code, error_report *error);
/* The same for a key. It fails behind a link to nothing, such as to an unmounted disk. */
MUST_CHECK kv_status directory_key_absence(int root, const char *key, int code,
                                           error_report *error);

static inline bool directory_is_temporary(const char *name)
{
    return strncmp(name, TEMPORARY_PREFIX, sizeof TEMPORARY_PREFIX - 1) == 0;
}

static inline bool directory_is_turn(const char *name)
{
    return strncmp(name, TURN_PREFIX, sizeof TURN_PREFIX - 1) == 0;
}

/* NFS keeps a file that was removed while open under such a name, until it is closed. */
static inline bool directory_is_kept_by_nfs(const char *name)
{
    return strncmp(name, ".nfs", 4) == 0 && strspn(name + 4, "0123456789abcdef") >= 16;
}

static inline bool directory_is_private(const directory_store *store, const char *key)
{
    const char *prefix = store->base.settings.private_prefix;
    return prefix && strncmp(key, prefix, strlen(prefix)) == 0;
}

/* read.c */

kv_version directory_version(const struct stat *status);
/* Completes a reader whose file is open. A directory is KV_ABSENT. */
MUST_CHECK kv_status directory_describe(kv_reader *reader, error_report *error);
MUST_CHECK kv_status directory_reader_open(kv_reader *reader, error_report *error);
MUST_CHECK int directory_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                                     size_t count, error_report *error);
MUST_CHECK kv_status directory_reader_confirm(kv_reader *reader, error_report *error);
void directory_reader_close(kv_reader *reader);

/* reclaim.c */

enum {
    WORTH_RECLAIMING = 256 << 10 /* bytes of a file */
};

/* Closes a file. If that would free it, the freeing is done later, mostly in the background. */
void directory_reclaim(int file);
/* Frees the files that still wait for others. */
void directory_reclaim_small(void);
/* Returns when all of that is done. */
void directory_await_reclaiming(void);

/* replace.c */

/* Gives `name` this content in one step, and sets the request's version and size. KV_CONFLICT
 * when `exclusive` and the name is taken (a plain put on one host takes the old file's lock here,
 * and any other write has its turn); KV_ABSENT when the directory went away meanwhile. */
MUST_CHECK kv_status directory_replace(const directory_store *store, const node_access *access,
                                       int directory, const char *name, const byte_view *parts,
                                       size_t count, bool exclusive, kv_request *request);

/* Writes a new key under the private prefix, where no reader, rival or symbolic link is. It needs
 * no temporary file and no walk. KV_ABSENT leaves the request to directory_replace. */
MUST_CHECK kv_status directory_create_private(directory_store *store, const byte_view *parts,
                                              size_t count, kv_request *request);

/* claims.c */

MUST_CHECK int directory_claim(kv_store *store, kv_claim *claims, size_t count,
                               error_report *error);
void directory_unclaim(kv_store *store, const char *prefix);
void directory_end_claims(directory_store *store);
MUST_CHECK int directory_close(kv_store *store, error_report *error);

/* write.c */

/* A put, an update or a delete. */
MUST_CHECK kv_status directory_write(directory_store *store, kv_request *request);

/* list.c */

MUST_CHECK int directory_list(directory_store *store, kv_request *request);
MUST_CHECK int directory_list_leftovers(kv_store *store, kv_listing *listing, error_report *error);
/* Every entry, temporary files too. A directory that is not there has none. With `follow`, a link
 * to a directory counts as one. */
MUST_CHECK int directory_read_entries(int root, const char *path, bool follow, kv_listing *entries,
                                      error_report *error);
/* 1 or 0, or -1 after a failure. */
MUST_CHECK int directory_holds_objects(int root, const char *prefix, error_report *error);

/* tree.c */

MUST_CHECK int directory_delete_prefix(kv_store *store, const char *prefix, error_report *error);
MUST_CHECK int directory_move_prefix(kv_store *store, const char *from, const char *to,
                                     const char *const *metadata_names, error_report *error);

#endif
