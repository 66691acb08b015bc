#include "storage/kv/directory/internal.h"
#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

kv_version directory_version(const struct stat *status)
{
    kv_version version;
    (void)snprintf(version.tag, sizeof version.tag, "%jx-%jx.%lx-%jx", (uintmax_t)status->st_ino,
                   (uintmax_t)status->st_mtim.tv_sec, (unsigned long)status->st_mtim.tv_nsec,
                   (uintmax_t)status->st_size);
    return version;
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

kv_status directory_reader_open(kv_reader *reader, error_report *error)
{
    /* Without O_NONBLOCK, a pipe in the store would hang the open. */
    const int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    int root = ((const directory_store *)reader->store)->root;
    reader->file = openat(root, reader->key, flags | O_NOFOLLOW);
    if (reader->file < 0 && errno != ELOOP)
        return directory_key_absence(root, reader->key, errno, error);
    /* A link to nothing is data that is missing, not data that was never written. */
    if (reader->file < 0 && (reader->file = openat(root, reader->key, flags)) < 0)
        return errno == EMFILE || errno == ENFILE
                   ? error_system(error, errno, "open failed")
                   : error_set(error, ERROR_IO,
                               "it is a symbolic link to nothing that can be opened");

    kv_status status = directory_describe(reader, error);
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
