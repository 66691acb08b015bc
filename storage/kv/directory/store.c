/* Opening a directory as a store. */
#include "storage/kv/directory/internal.h"
#include "storage/kv/local_lock.h"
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
                             .has_holes = true,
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
    directory_reclaim_small();
    directory_end_claims((directory_store *)store);
    directory_forget_access((directory_store *)store);
    free(((directory_store *)store)->allowed);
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
    .close = directory_close,
    .is_set_apart = directory_is_set_apart,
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

static int make_directory(const char *path, bool exclusive, error_report *error)
{
    if (mkdir(path, 0777) == 0)
        return 0;
    int code = errno;
    if (code == EEXIST && !exclusive && is_directory(path))
        return 0;
    return error_system(error, code, "cannot create %s", path);
}

/* `replaced` gets the access of the file that gave way, which the store keeps. */
static int replace_with_directory(const char *path, local_access *replaced, error_report *error)
{
    struct stat old;
    if (stat(path, &old) < 0 || S_ISDIR(old.st_mode))
        return make_directory(path, false, error);
    *replaced = local_access_of(path, &old);
    local_access access = local_access_for_directory(replaced);
    if (local_path_remove(path, error) < 0)
        return -1;
    int directory = local_access_create(&access, path, true);
    if (directory < 0)
        return errno == EEXIST && is_directory(path)
                   ? 0
                   : error_system(error, errno, "cannot create %s", path);
    close(directory);
    return 0;
}

static int prepare(const char *path, kv_mode mode, local_access *replaced, error_report *error)
{
    if (mode == KV_WRITE && faccessat(AT_FDCWD, path, W_OK | X_OK, AT_EACCESS) < 0)
        return error_system(error, errno, "cannot write to %s", path);
    if (mode == KV_READ || mode == KV_WRITE || is_directory(path))
        return 0;
    if (mode != KV_REPLACE)
        return make_directory(path, mode == KV_CREATE, error);
    char *end = local_path_follow_links(path, error);
    int status = end ? replace_with_directory(end, replaced, error) : -1;
    free(end);
    return status;
}

/* Or else ranks would hear only at their first flush, when the old store is gone. */
static int check_locks(const directory_store *store, error_report *error)
{
    directory_turn turn;
    kv_status status =
        directory_turn_take(store, &store->top_access.files, store->root, "ranks", &turn, error);
    directory_turn_end(&turn);
    return status == KV_FAILED && local_lock_is_missing(error->system_code) ? -1 : 0;
}

static int configure(directory_store *store, kv_mode mode, const kv_settings *settings,
                     const struct stat *inode, error_report *error)
{
    if (settings->allowed && !(store->allowed = text_format(error, "%s", settings->allowed)))
        return -1;
    if (mode == KV_READ)
        return 0;
    store->user = geteuid();
    directory_read_access(store->base.location, inode, &store->top_access);
    if (store->top_access.is_read_only && mode != KV_CREATE)
        return error_system(error, EACCES, "cannot write to %s", store->base.location);
    bool creates = mode == KV_CREATE || mode == KV_REPLACE;
    return creates && store->locking == KV_LOCK_AMONG_RANKS ? check_locks(store, error) : 0;
}

kv_store *directory_open(const char *path, kv_mode mode, const kv_settings *settings,
                         error_report *error)
{
    struct stat inode;
    local_access replaced = {0};
    char *location =
        prepare(path, mode, &replaced, error) < 0 ? NULL : local_path_locate(path, error);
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
                               .locking = settings->locking,
                               .is_shared = directory_may_be_shared(root),
                               .identity = local_path_identity(&inode),
                               .longest_key = used < PATH_MAX ? PATH_MAX - used : 0};
    if (configure(store, mode, settings, &inode, error) < 0) {
        destroy(&store->base);
        free(location);
        return NULL;
    }
    if (replaced.is_set)
        store->top_access.files = replaced;
    return &store->base;
}
