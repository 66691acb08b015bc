#include "storage/kv/allow.h"
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef SYS_openat2
#define SYS_openat2 437
#endif

enum {
    MOST_OPENS = 100
};

kv_version directory_version(const struct stat *status)
{
    const uint64_t numbers[] = {status->st_ino, (uint64_t)status->st_mtim.tv_sec,
                                (uint64_t)status->st_mtim.tv_nsec, (uint64_t)status->st_size};
    return local_file_version(numbers, sizeof numbers / sizeof *numbers);
}

kv_status directory_describe(kv_reader *reader, error_report *error)
{
    struct stat status;
    if (fstat(reader->file, &status) < 0)
        return error_system(error, errno, "fstat failed");
    if (S_ISDIR(status.st_mode))
        return KV_ABSENT;
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_CORRUPT, "it is not a regular file");
    reader->size = (uint64_t)status.st_size;
    reader->version = directory_version(&status);
    return KV_OK;
}

/* Without O_NONBLOCK, a pipe in the store would hang the open. */
static const int READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK;

/* Fails if any part of the key is a symbolic link, and before Linux 5.6. */
static int open_without_links(int root, const char *key)
{
    enum {
        NO_SYMLINKS = 4
    };
    struct {
        uint64_t flags, mode, resolve;
    } how = {READ_FLAGS, 0, NO_SYMLINKS};
    return (int)syscall(SYS_openat2, root, key, &how, sizeof how);
}

/* Asks about the file that is open, so no link can change between the check and the read. */
static int check_whereabouts(const directory_store *store, int file, error_report *error)
{
    char descriptor[32], location[PATH_MAX];
    (void)snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", file);
    ssize_t length = readlink(descriptor, location, sizeof location - 1);
    if (length < 0)
        return error_system(error, errno, "cannot tell from /proc where it lies");
    location[length] = '\0';
    return allow_is_within(store->base.location, location)
               ? 0
               : allow_check(store->allowed, location, error);
}

static kv_status open_file(const directory_store *store, kv_reader *reader, error_report *error)
{
    int root = store->root;
    if (store->allowed && (reader->file = open_without_links(root, reader->key)) >= 0)
        return KV_OK;
    if (store->allowed && errno == ENOENT)
        return directory_key_absence(root, reader->key, errno, error);
    reader->file = openat(root, reader->key, READ_FLAGS | O_NOFOLLOW);
    if (reader->file < 0 && errno != ELOOP)
        return directory_key_absence(root, reader->key, errno, error);
    /* A link to nothing is data that is missing, not data that was never written. */
    if (reader->file < 0 && (reader->file = openat(root, reader->key, READ_FLAGS)) < 0)
        return errno == EMFILE || errno == ENFILE
                   ? error_system(error, errno, "open failed")
                   : error_set(error, ERROR_IO,
                               "it is a symbolic link to nothing that can be opened");
    if (!store->allowed || check_whereabouts(store, reader->file, error) == 0)
        return KV_OK;
    close(reader->file);
    return KV_FAILED;
}

kv_status directory_reader_open(kv_reader *reader, error_report *error)
{
    const directory_store *store = (const directory_store *)reader->store;
    kv_status status;
    int opens = 0;
    while ((status = open_file(store, reader, error)) == KV_ABSENT && store->is_shared) {
        if (++opens == MOST_OPENS)
            return error_set(error, ERROR_IO,
                             "the file system has its name, but finds no file to open (if it is "
                             "a mount that caches names, mount it again)");
        int found = directory_look_again_at_key(store->root, reader->key, error);
        if (found <= 0)
            return found < 0 ? KV_FAILED : KV_ABSENT;
    }
    if (status != KV_OK)
        return status;
    status = directory_describe(reader, error);
    if (status != KV_OK)
        close(reader->file);
    return status;
}

int directory_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                          size_t count, error_report *error)
{
    return local_file_read(reader->file, offset, into, count, error);
}

/* On NFS, fstat fails once the file has been replaced, and what was read of it is sound. */
kv_status directory_reader_confirm(kv_reader *reader, error_report *error)
{
    struct stat status;
    if (fstat(reader->file, &status) < 0)
        return 0;
    kv_version version = directory_version(&status);
    if (strcmp(version.tag, reader->version.tag) != 0)
        return error_set(error, ERROR_CORRUPT, "it was changed in place while being read");
    return 0;
}

void directory_reader_close(kv_reader *reader)
{
    close(reader->file);
}
