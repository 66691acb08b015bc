/* The first write of a key under the private prefix. No reader, rival or symbolic link is there, so
 * it needs no temporary file, no lock, and no walk from directory to directory. */
#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

bool disk_is_private(const disk_store *store, const char *key)
{
    const char *prefix = store->base.settings.private_prefix;
    return prefix && strncmp(key, prefix, strlen(prefix)) == 0;
}

/* Changes `path` while it works. */
static bool make_parent(int root, char *path)
{
    char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    *slash = '\0';
    bool made = mkdirat(root, path, 0777) == 0 ||
                (errno == ENOENT && make_parent(root, path) && mkdirat(root, path, 0777) == 0) ||
                errno == EEXIST;
    *slash = '/';
    return made;
}

static int create_file(int root, const char *key)
{
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    char path[PATH_MAX];
    int file = openat(root, key, flags, 0666);
    if (file >= 0 || errno != ENOENT || strlen(key) >= sizeof path)
        return file;
    memcpy(path, key, strlen(key) + 1);
    return make_parent(root, path) ? openat(root, key, flags, 0666) : -1;
}

/* What fails is tried again by the general path, which knows how to wait for room. */
static kv_status put_new(int root, const byte_view *parts, size_t count, kv_request *request)
{
    struct stat status;
    int file = create_file(root, request->key);
    if (file < 0)
        return KV_CONFLICT;
    bool written =
        disk_write_parts(file, parts, count, &request->error) == 0 && fstat(file, &status) == 0;
    if (close(file) < 0 || !written)
        return unlinkat(root, request->key, 0) == 0
                   ? KV_CONFLICT
                   : error_system(&request->error, errno, "write failed");
    request->version = disk_version(&status);
    request->object_size = (uint64_t)status.st_size;
    return KV_OK;
}

static kv_status update_new(int root, kv_request *request)
{
    byte_buffer content = {0};
    kv_verdict verdict = request->change(request->context, NULL, &content, &request->error);
    byte_view part = buffer_view(&content);
    kv_status status = verdict == KV_CHANGE_FAILED ? KV_FAILED : KV_CONFLICT;
    if (verdict == KV_CHANGE_REPLACE)
        status = put_new(root, &part, 1, request);
    buffer_free(&content);
    return status;
}

kv_status disk_create_private(disk_store *store, kv_request *request)
{
    int root = store->root;
    if (root < 0 || store->base.settings.sync || !disk_is_private(store, request->key))
        return KV_CONFLICT;
    if (request->operation == KV_PUT && request->condition != KV_IF_VERSION)
        return put_new(root, request->parts, request->part_count, request);
    return request->operation == KV_UPDATE && request->likely_absent ? update_new(root, request)
                                                                     : KV_CONFLICT;
}
