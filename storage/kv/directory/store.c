/* Opening a directory as a store. */
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static kv_status run(kv_store *store, kv_request *request)
{
    switch (request->operation) {
    case KV_PUT:
    case KV_UPDATE:
    case KV_DELETE:
        return directory_write((directory_store *)store, request);
    case KV_LIST:
    case KV_LIST_ALL:
        return directory_list((directory_store *)store, request);
    default:
        return kv_get_by_reader(store, request);
    }
}

static kv_capabilities capabilities(const kv_store *store)
{
    return (kv_capabilities){.can_list = true,
                             .moves_atomically = true,
                             .moves_cheaply = true,
                             .has_readers = true,
                             .keys_block_prefixes = true,
                             .longest_key = ((const directory_store *)store)->longest_key};
}

static kv_identity identity(const kv_store *store)
{
    return ((const directory_store *)store)->identity;
}

/* Each write syncs its own file and directories. That leaves the store's name, one level up. */
static int flush(kv_store *base, error_report *error)
{
    directory_store *store = (directory_store *)base;
    if (!base->syncs || !base->is_writable || store->has_synced_name)
        return 0;
    int parent = openat(store->root, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error_system(error, errno, "cannot open the directory above, to sync it");
    int status = directory_sync(store, parent, error);
    close(parent);
    store->has_synced_name = status == 0;
    return status;
}

static void destroy(kv_store *store)
{
    directory_end_claims((directory_store *)store);
    close(((directory_store *)store)->root);
    free(store);
}

static const kv_backend backend = {
    .capabilities = capabilities,
    .identity = identity,
    .run = run,
    .destroy = destroy,
    .delete_prefix = directory_delete_prefix,
    .move_prefix = directory_move_prefix,
    .claim = directory_claim,
    .unclaim = directory_unclaim,
    .flush = flush,
    .list_leftovers = directory_list_leftovers,
    .reader_open = directory_reader_open,
    .reader_read = directory_reader_read,
    .reader_confirm = directory_reader_confirm,
    .reader_close = directory_reader_close,
};

bool directory_recognizes(const char *path, const struct stat *inode)
{
    (void)path;
    return S_ISDIR(inode->st_mode);
}

static bool is_directory(const char *path)
{
    struct stat inode;
    return stat(path, &inode) == 0 && S_ISDIR(inode.st_mode);
}

static int make_directory(const char *path, mode_t mode, bool exclusive, error_report *error)
{
    if (mkdir(path, mode) == 0)
        return 0;
    int code = errno;
    if (code == EEXIST && !exclusive && is_directory(path))
        return 0;
    return error_system(error, code, "cannot create %s", path);
}

/* The directory gets no more permissions than the file that it replaces. */
static int replace_with_directory(const char *path, error_report *error)
{
    struct stat old;
    if (stat(path, &old) < 0 || S_ISDIR(old.st_mode))
        return make_directory(path, 0777, false, error);
    if (local_path_remove(path, error) < 0)
        return -1;
    mode_t searchable = (old.st_mode & 0444) >> 2;
    return make_directory(path, (old.st_mode & 0777) | searchable, false, error);
}

static int prepare(const char *path, kv_mode mode, error_report *error)
{
    if (mode == KV_WRITE && faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0)
        return error_system(error, errno, "cannot write to %s", path);
    if (mode == KV_READ || mode == KV_WRITE || is_directory(path))
        return 0;
    if (mode != KV_REPLACE)
        return make_directory(path, 0777, mode == KV_CREATE, error);
    char *end = local_path_follow_links(path, error);
    int status = end ? replace_with_directory(end, error) : -1;
    free(end);
    return status;
}

kv_store *directory_open(const char *path, kv_mode mode, const kv_settings *settings,
                         error_report *error)
{
    (void)settings;
    struct stat inode;
    char *location = prepare(path, mode, error) < 0 ? NULL : local_path_locate(path, error);
    if (!location)
        return NULL;
    int root = open(location, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    directory_store *store = root < 0 || fstat(root, &inode) < 0 ? NULL : malloc(sizeof *store);
    if (!store) {
        error_format_system(error, errno, "cannot open its directory");
        if (root >= 0)
            close(root);
        free(location);
        return NULL;
    }
    /* Other programs open a key by its whole path, and a write makes a temporary name beside it. */
    size_t used = strlen(location) + strlen("/") + TEMPORARY_NAME_SIZE;
    *store = (directory_store){.base = {.backend = &backend, .location = location},
                               .root = root,
                               .identity = local_path_identity(&inode),
                               .longest_key = used < PATH_MAX ? PATH_MAX - used : 0};
    return &store->base;
}
