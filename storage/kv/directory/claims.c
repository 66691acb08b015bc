/* Claims are locks on the store's directory, which leave no trace. A network file system does not
 * show those to other hosts. There they are locks on a file, which its last user removes. */
#include "common/runtime.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static pthread_mutex_t opening_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_NETWORK, .lock = &opening_lock)

/* Each user of the file has a read lock on its first byte. */
static int lock_first_byte(int file, int command, short type)
{
    return fcntl(file, command, &(struct flock){type, SEEK_SET, 0, 1, 0});
}

static int open_file(directory_store *store)
{
    directory_lock *lock = &store->claims_lock;
    struct stat inode;
    while (directory_lock_open(store->root, CLAIMS_NAME, O_RDWR | O_CREAT, lock) == 0) {
        if (fstat(lock->file, &inode) == 0 && inode.st_nlink == 1) /* it never holds anything */
            local_access_apply(&store->top_access.files, lock->file, &inode);
        int code = lock_first_byte(lock->file, F_OFD_SETLKW, F_RDLCK) < 0 ? errno : 0;
        (void)directory_refresh(store->root);
        if (code ? code != EINTR && code != ESTALE
                 : directory_still_names(store->root, CLAIMS_NAME, lock->file))
            return 0;
        directory_lock_forget(lock);
        close(lock->file);
    }
    return -1;
}

static bool is_open(const directory_store *store)
{
    return store->claims_generation == runtime_generation() + 1;
}

/* Where the file cannot be made, as on a full disk, the directory still serves this host. */
static int open_claims(directory_store *store, error_report *error)
{
    store->has_claims_file = store->is_shared && open_file(store) == 0;
    if (!store->has_claims_file &&
        directory_lock_open(store->root, ".", O_RDONLY, &store->claims_lock) < 0)
        return error_system(error, errno, "open failed");
    local_claims_init(&store->claims);
    store->claims_generation = runtime_generation() + 1;
    return 0;
}

int directory_claim(kv_store *base, kv_claim *claims, size_t count, error_report *error)
{
    directory_store *store = (directory_store *)base;
    pthread_mutex_lock(&opening_lock);
    int status = is_open(store) ? 0 : open_claims(store, error);
    pthread_mutex_unlock(&opening_lock);
    return status < 0 ? -1
                      : local_claims_take(&store->claims, store->claims_lock.file, false, claims,
                                          count, error);
}

void directory_unclaim(kv_store *base, const char *prefix)
{
    directory_store *store = (directory_store *)base;
    if (is_open(store))
        local_claims_release(&store->claims, store->claims_lock.file, prefix);
}

/* Unlocking first, so that of two that leave together one is the last. */
static void remove_if_unused(const directory_store *store, int file, bool is_own)
{
    (void)lock_first_byte(file, F_OFD_SETLK, F_UNLCK);
    if ((lock_first_byte(file, F_OFD_SETLK, F_WRLCK) == 0 ||
         (is_own && local_lock_is_missing(errno))) &&
        directory_still_names(store->root, CLAIMS_NAME, file))
        (void)unlinkat(store->root, CLAIMS_NAME, 0);
    (void)lock_first_byte(file, F_OFD_SETLK, F_UNLCK);
}

void directory_end_claims(directory_store *store)
{
    int file = store->claims_lock.file;
    if (!is_open(store))
        return;
    local_claims_end(&store->claims, file);
    if (store->has_claims_file)
        remove_if_unused(store, file, true);
    directory_lock_forget(&store->claims_lock);
    close(file);
    store->claims_generation = 0;
}

/* The file goes before the store is freed, so that its directory can be removed. One that a killed
 * writer left goes too. */
int directory_close(kv_store *base, error_report *error)
{
    (void)error;
    directory_store *store = (directory_store *)base;
    directory_end_claims(store);
    int file =
        base->is_writable ? openat(store->root, CLAIMS_NAME, O_RDWR | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (file >= 0) {
        remove_if_unused(store, file, false);
        close(file);
    }
    return 0;
}
