/* Writing a file. To replace one atomically, another is written beside it and renamed. */
#include "storage/kv/descriptors.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static int finish_file(int file, const local_access *access, kv_request *request)
{
    struct stat inode;
    if (fstat(file, &inode) < 0)
        return error_system(&request->error, errno, "fstat failed");
    local_access_apply(access, file, &inode);
    request->version = directory_version(&inode);
    request->object_size = (uint64_t)inode.st_size;
    return 0;
}

/* Closes the file. `time` may be NULL. */
static int fill_file(const directory_store *store, int file, const local_access *access,
                     const byte_view *parts, size_t count, const struct timespec *time,
                     kv_request *request)
{
    error_report *error = &request->error;
    int status = -1;
    if (local_file_write(file, 0, parts, count, error) < 0)
        goto done;
    /* Inode numbers are reused at once and the kernel's file times tick slowly, so two versions
     * could look alike. A time to the nanosecond tells them apart, where one can be set. */
    if (time)
        (void)futimens(file, (struct timespec[]){*time, *time});
    if (finish_file(file, access, request) < 0)
        goto done;
    status = directory_sync(store, file, error);
done:
    /* Network file systems report a failed write only here. */
    if (close(file) < 0 && status == 0)
        status = error_system(error, errno, "write failed");
    return status;
}

/* A rename asks nothing of the file that it replaces, and keeps nothing of it. */
static int take_after_old(const directory_store *store, int directory, const char *name,
                          local_access *access, kv_request *request)
{
    char path[PATH_MAX];
    struct stat old;
    if (fstatat(directory, name, &old, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(old.st_mode))
        return 0;
    bool is_like_node = access->is_set && (old.st_mode & ACCESSPERMS) == access->mode &&
                        old.st_uid == access->owner && old.st_gid == access->group;
    if (is_like_node)
        return 0;
    if ((old.st_uid != store->user || !(old.st_mode & S_IWUSR)) &&
        directory_denies_writing(directory, name))
        return error_system(&request->error, EACCES, "it is read-only");
    /* The chunks of a new store are not worth a look for an access control list. */
    bool may_have_list =
        (access->is_set || directory == store->root) &&
        snprintf(path, sizeof path, "%s/%s", store->base.location, request->key) < (int)sizeof path;
    *access = local_access_of(may_have_list ? path : NULL, &old);
    return 0;
}

static int create_file(int directory, const char *name, const local_access *access,
                       gid_t usual_group)
{
    mode_t mode = access->is_set ? local_access_initial_mode(access, usual_group) : 0666;
    return openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* Fails with EOPNOTSUPP where there is no way to, as on mounts of object storage. */
static int rename_exclusively(int directory, const char *temporary, const char *name)
{
    if (renameat2(directory, temporary, directory, name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* NFS and Lustre take no flags on a rename. */
    if (linkat(directory, temporary, directory, name, 0) == 0) {
        (void)unlinkat(directory, temporary, 0);
        return 0;
    }
    if (errno == ENOSYS || errno == EPERM)
        errno = EOPNOTSUPP;
    return -1;
}

/* Where the file system cannot refuse a name that is taken, writers look first, in turns. */
static kv_status rename_if_free(const directory_store *store, const local_access *access,
                                int directory, const char *temporary, const char *name,
                                error_report *error)
{
    struct stat inode;
    directory_turn turn = {0};
    kv_status status = store->is_shared
                           ? KV_OK
                           : directory_turn_take(store, access, directory, name, &turn, error);
    if (status == KV_OK && fstatat(directory, name, &inode, AT_SYMLINK_NOFOLLOW) == 0)
        status = KV_CONFLICT;
    else if (status == KV_OK &&
             (errno != ENOENT || renameat(directory, temporary, directory, name) < 0))
        status = errno == ENOENT ? KV_ABSENT : error_system(error, errno, "rename failed");
    directory_turn_end(&turn);
    return status;
}

/* Waits for an update of the old file, which would undo this one. A file that cannot be locked has
 * no update under way. The old file is held open meanwhile, so that the rename need not free it. */
static int rename_in_turn(const directory_store *store, int directory, const char *temporary,
                          const char *name)
{
    directory_lock lock;
    error_report cause;
    kv_status locked = KV_ABSENT;
    while (locked == KV_ABSENT) {
        if (rename_exclusively(directory, temporary, name) == 0)
            return 0;
        bool is_taken = errno == EEXIST;
        locked = directory_lock_acquire(store, directory, name, NULL, &lock, &cause);
        if (locked == KV_ABSENT && !is_taken)
            break;
    }
    if (locked == KV_FAILED && descriptors_ran_out(&cause)) {
        errno = cause.system_code;
        return -1;
    }
    int status = renameat(directory, temporary, directory, name), code = errno;
    if (locked == KV_OK) {
        directory_lock_release(&lock);
        directory_reclaim(lock.file);
    }
    errno = code;
    return status;
}

static kv_status rename_into_place(const directory_store *store, const local_access *access,
                                   int directory, const char *temporary, const char *name,
                                   bool exclusive, bool has_turn, error_report *error)
{
    if ((exclusive   ? rename_exclusively(directory, temporary, name)
         : !has_turn ? rename_in_turn(store, directory, temporary, name)
                     : renameat(directory, temporary, directory, name)) == 0)
        return KV_OK;
    if (errno == ENOENT)
        return KV_ABSENT;
    if (errno == EEXIST && exclusive)
        return KV_CONFLICT;
    if (errno == EOPNOTSUPP && exclusive)
        return rename_if_free(store, access, directory, temporary, name, error);
    return error_system(error, errno, "rename failed");
}

kv_status directory_replace(const directory_store *store, const node_access *access, int directory,
                            const char *name, const byte_view *parts, size_t count, bool exclusive,
                            kv_request *request)
{
    error_report *error = &request->error;
    bool has_turn =
        store->is_shared || request->operation == KV_UPDATE || request->condition == KV_IF_VERSION;
    char temporary[TEMPORARY_NAME_SIZE];
    struct timespec now;
    local_access wanted = access->files;
    int file;
    if (!exclusive && take_after_old(store, directory, name, &wanted, request) < 0)
        return KV_FAILED;
    do {
        clock_gettime(CLOCK_REALTIME, &now);
        (void)snprintf(temporary, sizeof temporary, TEMPORARY_PREFIX "%x-%jx-%lx",
                       (unsigned)getpid(), (uintmax_t)now.tv_sec, (unsigned long)now.tv_nsec);
        file = create_file(directory, temporary, &wanted, access->usual_group);
    } while (file < 0 && (errno == EEXIST || errno == EINTR));
    if (file < 0)
        return errno == ENOENT ? KV_ABSENT : error_system(error, errno, "cannot create a file");

    kv_status status = fill_file(store, file, &wanted, parts, count, &now, request) < 0
                           ? KV_FAILED
                           : rename_into_place(store, &wanted, directory, temporary, name,
                                               exclusive, has_turn, error);
    if (status == KV_OK)
        return directory_sync(store, directory, error);
    (void)unlinkat(directory, temporary, 0);
    return status;
}

/* Changes `path` while it works. */
static bool make_parent(directory_store *store, char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    *slash = '\0';
    bool made = directory_make(store, store->root, path, &store->top_access) == 0 ||
                (errno == ENOENT && make_parent(store, path) &&
                 directory_make(store, store->root, path, &store->top_access) == 0) ||
                errno == EEXIST;
    *slash = '/';
    return made;
}

kv_status directory_create_private(directory_store *store, const byte_view *parts, size_t count,
                                   kv_request *request)
{
    const node_access *top = &store->top_access;
    const char *key = request->key;
    char path[PATH_MAX]; /* longer than the longest key */
    int file = create_file(store->root, key, &top->files, top->usual_group);
    if (file < 0 && errno == ENOENT && make_parent(store, memcpy(path, key, strlen(key) + 1)))
        file = create_file(store->root, key, &top->files, top->usual_group);
    if (file < 0)
        return KV_ABSENT;
    if (fill_file(store, file, &top->files, parts, count, NULL, request) == 0)
        return KV_OK;
    (void)unlinkat(store->root, key, 0);
    return KV_FAILED;
}
