/* flock belongs to an open file, so it keeps threads apart as well as processes. A forked child
 * shares its parent's open files, and would keep a dead parent's locks alive, so it closes them. */
#include "common/runtime.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t released = PTHREAD_COND_INITIALIZER;
static directory_lock *registry;
static atomic_uint forks;

static void count_fork(void)
{
    forks++;
}

static void close_inherited(void)
{
    for (; registry; registry = registry->next)
        close(registry->file);
    pthread_cond_init(&released, NULL);
}

RUNTIME_PART(.level = RUNTIME_FILES, .lock = &registry_lock, .in_parent = count_fork,
             .in_child = close_inherited)

int directory_lock_open(int directory, const char *name, int flags, directory_lock *lock)
{
    for (;;) {
        unsigned forks_before = forks;
        lock->file = openat(directory, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
        if (lock->file < 0)
            return -1;
        pthread_mutex_lock(&registry_lock);
        bool shared_with_child = forks != forks_before;
        if (!shared_with_child) {
            lock->held_here = 0;
            lock->next = registry;
            registry = lock;
        }
        pthread_mutex_unlock(&registry_lock);
        if (!shared_with_child)
            return 0;
        close(lock->file);
    }
}

void directory_lock_forget(directory_lock *lock)
{
    pthread_mutex_lock(&registry_lock);
    directory_lock **link = &registry;
    while (*link && *link != lock)
        link = &(*link)->next;
    if (*link)
        *link = lock->next;
    if (lock->held_here)
        pthread_cond_broadcast(&released);
    pthread_mutex_unlock(&registry_lock);
}

void directory_lock_release(directory_lock *lock)
{
    (void)flock(lock->file, LOCK_UN);
    directory_lock_forget(lock);
}

uint64_t directory_refresh(int directory)
{
    struct statx inode = {0};
    (void)statx(directory, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_CTIME, &inode);
    return (uint64_t)inode.stx_ctime.tv_sec << 32 | inode.stx_ctime.tv_nsec | UINT64_C(1) << 31;
}

bool directory_still_names(int directory, const char *name, int file)
{
    struct stat held, named;
    return fstat(file, &held) == 0 && fstatat(directory, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino;
}

kv_status directory_open_failure(error_report *error)
{
    if (errno == ELOOP)
        return error_set(error, ERROR_INVALID,
                         "it is a symbolic link, and nothing is changed through one");
    return errno == ENOENT ? KV_ABSENT : error_system(error, errno, "open failed");
}

static bool is_held_here(ino_t inode)
{
    const directory_lock *other = registry;
    while (other && other->held_here != inode)
        other = other->next;
    return other;
}

/* Without locks a writer is trusted to be alone, but it still has threads. */
static kv_status wait_for_threads(directory_lock *lock, error_report *error)
{
    struct stat inode;
    if (fstat(lock->file, &inode) < 0)
        return error_system(error, errno, "fstat failed");
    pthread_mutex_lock(&registry_lock);
    while (inode.st_ino && is_held_here(inode.st_ino))
        pthread_cond_wait(&released, &registry_lock);
    lock->held_here = inode.st_ino;
    pthread_mutex_unlock(&registry_lock);
    return KV_OK;
}

/* KV_ABSENT when another host has removed the file. */
static kv_status wait_for_lock(const directory_store *store, directory_lock *lock,
                               error_report *error)
{
    while (flock(lock->file, LOCK_EX) < 0) {
        if (errno == ESTALE)
            return KV_ABSENT;
        if (errno != EINTR)
            return local_lock_excuse(store->locking, errno, error) < 0
                       ? KV_FAILED
                       : wait_for_threads(lock, error);
    }
    return KV_OK;
}

kv_status directory_lock_acquire(const directory_store *store, int directory, const char *name,
                                 const local_access *create, directory_lock *lock,
                                 error_report *error)
{
    /* NFS locks only what is open for writing. */
    while (directory_lock_open(directory, name, O_RDWR | (create ? O_CREAT : 0), lock) == 0) {
        struct stat inode;
        if (create && fstat(lock->file, &inode) == 0 && inode.st_nlink == 1)
            local_access_apply(create, lock->file, &inode);
        kv_status status = wait_for_lock(store, lock, error);
        if (store->is_shared)
            (void)directory_refresh(directory);
        /* The writer before us may have replaced the file that we waited on. */
        if (status == KV_OK && directory_still_names(directory, name, lock->file))
            return KV_OK;
        if (status == KV_FAILED && create && local_lock_is_missing(error->system_code))
            (void)unlinkat(directory, name, 0);
        directory_lock_release(lock);
        close(lock->file);
        if (status == KV_FAILED)
            return KV_FAILED;
    }
    return directory_open_failure(error);
}
