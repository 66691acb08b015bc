/* The locks on an archive. HDF5's is a flock, held while the file is open. The turn is a lock on
 * one byte, held for one change, and claims lock other bytes. All belong to the open file, and end
 * with the process. */
#include "common/runtime.h"
#include "storage/kv/local_lock.h"
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

static const off_t TURN_BYTE = INT64_MAX - 1;

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static zip_store *registry[KV_IDENTITY_BUCKETS];

/* A child shares its parent's open files, and so its locks, which it would keep alive or release.
 * It gets open files of its own instead, for reading. */
static void reopen_inherited(zip_store *first)
{
    for (zip_store *store = first; store; store = store->next) {
        char path[40];
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", store->file);
        int own = open(path, O_RDONLY | O_CLOEXEC);
        if (own < 0 || dup3(own, store->file, O_CLOEXEC) < 0) {
            close(store->file);
            store->file = -1;
        }
        if (own >= 0)
            close(own);
        store->is_alone = store->has_file_lock = false;
        store->is_stale |= store->keeps_turn;
        store->may_keep_turn = store->keeps_turn = store->has_announced = false;
        local_claims_init(&store->claims);
        /* A thread that the child does not have was at work, and may have left the index broken. */
        if (pthread_mutex_trylock(&store->mutex) == 0) {
            pthread_mutex_unlock(&store->mutex);
            continue;
        }
        pthread_mutex_init(&store->mutex, NULL);
        store->archive = (zip_archive){0};
        store->is_stale = true;
    }
}

static void reopen_all(void)
{
    for (size_t i = 0; i < COUNT_OF(registry); i++)
        reopen_inherited(registry[i]);
}

RUNTIME_PART(.level = RUNTIME_FILES, .lock = &registry_lock, .in_child = reopen_all)

/* As in native HDF5, a file that the process has open, or has inherited, is not locked again. */
static bool register_store(zip_store *store)
{
    bool is_first = true;
    local_claims_init(&store->claims);
    pthread_mutex_lock(&registry_lock);
    zip_store **bucket = &registry[kv_identity_bucket(store->identity)];
    for (const zip_store *other = *bucket; other; other = other->next)
        is_first &= !kv_identity_equal(other->identity, store->identity);
    store->next = *bucket;
    *bucket = store;
    pthread_mutex_unlock(&registry_lock);
    return is_first;
}

int zip_lock_file(zip_store *store, bool writes, error_report *error)
{
    if (!register_store(store) || store->locking == KV_LOCK_NEVER ||
        store->locking == KV_LOCK_AMONG_RANKS)
        return 0;
    store->has_file_lock = flock(store->file, (writes ? LOCK_EX : LOCK_SH) | LOCK_NB) == 0;
    store->is_alone = store->has_file_lock && writes;
    if (store->has_file_lock ||
        (!writes && store->locking == KV_LOCK_IF_SUPPORTED && local_lock_is_missing(errno)))
        return 0;
    if (errno == EAGAIN)
        return error_system(error, errno, "unable to lock file, which another program has open");
    return local_lock_excuse(store->locking, errno, error);
}

void zip_relax_lock(kv_store *base)
{
    zip_store *store = (zip_store *)base;
    store->is_alone = false;
    if (store->has_file_lock)
        (void)flock(store->file, base->is_writable ? LOCK_SH | LOCK_NB : LOCK_UN);
}

void zip_unlock_file(zip_store *store)
{
    local_claims_end(&store->claims, store->file);
    /* Closing is not enough, since a child that has only just been forked shares the lock. */
    if (store->has_file_lock)
        (void)flock(store->file, LOCK_UN);
    pthread_mutex_lock(&registry_lock);
    zip_store **link = &registry[kv_identity_bucket(store->identity)];
    while (*link && *link != store)
        link = &(*link)->next;
    if (*link)
        *link = store->next;
    pthread_mutex_unlock(&registry_lock);
}

int zip_lock_turn(const zip_store *store, short type, error_report *error)
{
    struct flock range = {.l_type = type, .l_whence = SEEK_SET, .l_start = TURN_BYTE, .l_len = 1};
    while (fcntl(store->file, F_OFD_SETLKW, &range) < 0) {
        if (errno == EINTR)
            continue;
        /* Readers are safe without it, and HDF5's lock has decided whether a writer is alone. */
        bool needs_it = type == F_WRLCK && store->locking == KV_LOCK_AMONG_RANKS;
        return local_lock_excuse(needs_it ? store->locking : KV_LOCK_NEVER, errno, error);
    }
    return 0;
}

int zip_claim_prefixes(kv_store *base, kv_claim *claims, size_t count, error_report *error)
{
    zip_store *store = (zip_store *)base;
    /* A rival whose claim is waited for may need a turn before it lets go. */
    bool kept = zip_keep_turns(store, false);
    int status =
        local_claims_take(&store->claims, store->file, store->is_alone, claims, count, error);
    if (kept)
        zip_keep_turns(store, true);
    return status;
}

void zip_unclaim_prefix(kv_store *base, const char *prefix)
{
    zip_store *store = (zip_store *)base;
    local_claims_release(&store->claims, store->file, prefix);
}
