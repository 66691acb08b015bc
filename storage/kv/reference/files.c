/* Local files, as objects on a server are: each request opens one, and tells its version. */
#include "storage/kv/local_file.h"
#include "storage/kv/local_path.h"
#include "storage/kv/reference/reference.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int describe(int file, kv_request *request)
{
    struct stat inode;
    if (fstat(file, &inode) < 0)
        return error_system(&request->error, errno, "fstat failed");
    if (!S_ISREG(inode.st_mode))
        return error_set(&request->error, ERROR_CORRUPT, "it is not a regular file");
    uint64_t microseconds =
        (uint64_t)inode.st_mtim.tv_sec * 1000000 + (uint64_t)inode.st_mtim.tv_nsec / 1000;
    (void)snprintf(request->version.tag, sizeof request->version.tag,
                   "%" PRIx64 "-%" PRIx64 "-%" PRIx64, (uint64_t)inode.st_ino, microseconds,
                   (uint64_t)inode.st_size);
    request->object_size = (uint64_t)inode.st_size;
    request->reply.modified = inode.st_mtim.tv_sec;
    request->reply.etag = kv_etag_hash(view_of_text(request->version.tag));
    return 0;
}

/* The version is that after the read, so a change during it shows. */
static int read_file(int file, kv_request *request)
{
    uint64_t offset, size;
    if (kv_wanted_range(request, &offset, &size) < 0 ||
        buffer_reserve(&request->body, size, &request->error) < 0 ||
        local_file_read(file, offset, &(kv_destination){request->body.data, size}, 1,
                        &request->error) < 0)
        return -1;
    request->body.size = size;
    request->body.data[size] = '\0';
    return describe(file, request);
}

static kv_status run(kv_store *store, kv_request *request)
{
    const kv_version wanted = request->version;
    char *path = text_format(&request->error, "%s%s%s", store->location, *request->key ? "/" : "",
                             request->key);
    if (!path)
        return KV_FAILED;
    /* Without O_NONBLOCK, a pipe would hang the open. The path has had its links resolved. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW), code = errno;
    free(path);
    if (file < 0)
        return error_system(&request->error, code, "open failed");
    kv_status status = describe(file, request);
    if (status == KV_OK && request->operation != KV_STAT)
        status = read_file(file, request);
    if (status == KV_OK && request->condition == KV_IF_VERSION &&
        strcmp(wanted.tag, request->version.tag) != 0)
        status = KV_CONFLICT;
    close(file);
    return status;
}

static kv_capabilities capabilities(const kv_store *store)
{
    (void)store;
    return (kv_capabilities){.longest_key = SIZE_MAX};
}

static kv_identity identity(const kv_store *store)
{
    return (kv_identity){{hash_bytes(store->location, strlen(store->location))}};
}

static void destroy(kv_store *store)
{
    free(store);
}

kv_store *reference_open_files(const char *location, kv_mode mode, const kv_settings *settings,
                               error_report *error)
{
    static const kv_backend backend = {
        .capabilities = capabilities, .identity = identity, .run = run, .destroy = destroy};
    (void)mode, (void)settings;
    char *located = *location ? local_path_locate(location, error) : text_format(error, "%s", "");
    kv_store *store = located ? malloc(sizeof *store) : NULL;
    if (store)
        *store = (kv_store){.backend = &backend, .location = located};
    else if (located)
        error_no_memory(error);
    if (!store)
        free(located);
    return store;
}
