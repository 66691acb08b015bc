/* flock belongs to an open file, so it keeps threads apart as well as processes. A forked child
 * shares its parent's open files, and would keep a dead parent's locks alive, so it closes them. */
#include "common/runtime.h"
#include "storage/kv/directory/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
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
    pthread_mutex_unlock(&registry_lock);
}

void directory_lock_release(directory_lock *lock)
{
    (void)flock(lock->file, LOCK_UN);
    directory_lock_forget(lock);
}

/* HDF5's own way to say that a file system has no locks. */
static bool may_go_unlocked(void)
{
    const char *setting = getenv("HDF5_USE_FILE_LOCKING");
    return setting && (strcmp(setting, "FALSE") == 0 || strcmp(setting, "0") == 0 ||
                       strcmp(setting, "BEST_EFFORT") == 0);
}

static int wait_for_turn(int file, error_report *error)
{
    while (flock(file, LOCK_EX) < 0) {
        int code = errno;
        if (code == EINTR)
            continue;
        if (local_file_lacks_locks(code) && may_go_unlocked())
            return 0;
        return error_system(error, code,
                            "cannot lock it (with a single writer, on a file system that has no "
                            "locks, set HDF5_USE_FILE_LOCKING=FALSE)");
    }
    return 0;
}

bool directory_still_names(int directory, const char *name, int file)
{
    struct stat held, named;
    return fstat(file, &held) == 0 && fstatat(directory, name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
           held.st_ino == named.st_ino;
}

kv_status directory_lock_acquire(int directory, const char *name, directory_lock *lock,
                                 error_report *error)
{
    /* NFS locks only what is open for writing. */
    while (directory_lock_open(directory, name, O_RDWR, lock) == 0) {
        int status = wait_for_turn(lock->file, error);
        /* The writer before us may have replaced the file that we waited on. */
        if (status == 0 && directory_still_names(directory, name, lock->file))
            return KV_OK;
        directory_lock_release(lock);
        close(lock->file);
        if (status < 0)
            return KV_FAILED;
    }
    if (errno == ELOOP)
        return error_set(error, ERROR_INVALID,
                         "it is a symbolic link, and nothing is changed through one");
    return errno == ENOENT ? KV_ABSENT : error_system(error, errno, "open failed");
}
