/* The one place that knows how to replace a file atomically: write another beside it, and rename.
 */
#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

int disk_write_parts(int file, const byte_view *parts, size_t count, error_report *error)
{
    struct iovec vectors[IOV_MAX];
    size_t written = 0; /* bytes from the start of parts[0] */
    for (;;) {
        for (; count > 0 && written >= parts->size; count--)
            written -= parts++->size;
        if (count == 0)
            return 0;
        int used = count < IOV_MAX ? (int)count : IOV_MAX;
        vectors[0] = (struct iovec){(void *)(parts->data + written), parts->size - written};
        for (int i = 1; i < used; i++)
            vectors[i] = (struct iovec){(void *)parts[i].data, parts[i].size};

        ssize_t sent = writev(file, vectors, used);
        if (sent < 0 && errno != EINTR)
            return error_system(error, errno, "write failed");
        if (sent > 0)
            written += (size_t)sent;
    }
}

/* Inode numbers are reused at once and the kernel's file times tick slowly, so two versions could
 * look alike. A time to the nanosecond tells them apart, where the file system lets us set one. */
static int stamp(int file, struct timespec now, kv_request *request)
{
    struct stat status;
    (void)futimens(file, (struct timespec[]){now, now});
    if (fstat(file, &status) < 0)
        return error_system(&request->error, errno, "fstat failed");
    request->version = disk_version(&status);
    request->object_size = (uint64_t)status.st_size;
    return 0;
}

/* Takes the mode of the file being replaced, or each write would undo a chmod. Not every file
 * system has modes to set. Gives that file open if it is large, so that the rename need not free
 * it, and else -1. */
static int succeed(int directory, const char *name, int file)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(status.st_mode))
        return -1;
    (void)fchmod(file, status.st_mode & ACCESSPERMS);
    if (status.st_size < WORTH_RECLAIMING)
        return -1;
    return openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static int rename_exclusively(int directory, const char *temporary, const char *name)
{
    if (renameat2(directory, temporary, directory, name, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    /* NFS and Lustre take no flags on a rename. */
    if (linkat(directory, temporary, directory, name, 0) < 0)
        return -1;
    (void)unlinkat(directory, temporary, 0);
    return 0;
}

static kv_status publish(int directory, const char *temporary, const char *name, bool exclusive,
                         error_report *error)
{
    if ((exclusive ? rename_exclusively(directory, temporary, name)
                   : renameat(directory, temporary, directory, name)) == 0)
        return KV_OK;
    if (errno == ENOENT)
        return KV_ABSENT;
    if (errno == EEXIST && exclusive)
        return KV_CONFLICT;
    return error_system(error, errno, "rename failed");
}

kv_status disk_replace(const disk_store *store, int directory, const char *name,
                       const byte_view *parts, size_t count, bool exclusive, kv_request *request)
{
    error_report *error = &request->error;
    char temporary[sizeof TEMPORARY_PREFIX + 48];
    struct timespec now;
    int file;
    do {
        clock_gettime(CLOCK_REALTIME, &now);
        (void)snprintf(temporary, sizeof temporary, TEMPORARY_PREFIX "%x-%jx-%lx",
                       (unsigned)getpid(), (uintmax_t)now.tv_sec, (unsigned long)now.tv_nsec);
        file = openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    } while (file < 0 && (errno == EEXIST || errno == EINTR));
    if (file < 0)
        return errno == ENOENT ? KV_ABSENT : error_system(error, errno, "cannot create a file");

    int replaced = exclusive ? -1 : succeed(directory, name, file);
    kv_status status = KV_OK;
    if (disk_write_parts(file, parts, count, error) < 0 || stamp(file, now, request) < 0 ||
        disk_sync(store, file, error) < 0)
        status = KV_FAILED;
    /* Network file systems report a failed write only here. */
    if (close(file) < 0 && status == KV_OK)
        status = error_system(error, errno, "write failed");
    if (status == KV_OK)
        status = publish(directory, temporary, name, exclusive, error);
    if (replaced >= 0)
        disk_reclaim(replaced);
    if (status != KV_OK) {
        (void)unlinkat(directory, temporary, 0);
        return status;
    }
    return disk_sync(store, directory, error);
}
