#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static kv_status disk_run(kv_store *store, kv_request *request)
{
    switch (request->operation) {
    case KV_PUT:
    case KV_UPDATE:
    case KV_DELETE:
        return disk_write((disk_store *)store, request);
    case KV_LIST:
    case KV_LIST_ALL:
        return disk_list((disk_store *)store, request);
    default:
        return kv_get_by_reader(store, request);
    }
}

static void disk_close(kv_store *base)
{
    disk_store *store = (disk_store *)base;
    if (store->root >= 0)
        close(store->root);
    free(store);
}

/* Other programs open a key by its whole path, and a write makes a temporary name beside it. */
static kv_capabilities disk_capabilities(const kv_store *store)
{
    size_t used = strlen(store->location) + sizeof "/" + TEMPORARY_NAME_SIZE;
    return (kv_capabilities){.can_list = true,
                             .moves_atomically = true,
                             .has_readers = true,
                             .keys_block_prefixes = true,
                             .longest_key = used < PATH_MAX ? PATH_MAX - used : 0};
}

static kv_identity disk_identity(const kv_store *store)
{
    return ((const disk_store *)store)->identity;
}

int disk_hold(kv_store *base, error_report *error)
{
    disk_store *store = (disk_store *)base;
    struct stat status;
    int root;
    kv_status found = disk_root(store, false, &root, error);
    if (found != KV_OK)
        return found == KV_ABSENT ? error_system(error, ENOENT, "%s", base->location) : -1;
    if (fstat(root, &status) < 0)
        return error_system(error, errno, "fstat failed");
    store->identity = kv_identity_of_inode(&status);
    return 0;
}

static const kv_backend disk_backend = {
    .capabilities = disk_capabilities,
    .identity = disk_identity,
    .run = disk_run,
    .destroy = disk_close,
    .delete_prefix = disk_delete_prefix,
    .move_prefix = disk_move_prefix,
    .list_leftovers = disk_list_leftovers,
    .reader_open = disk_reader_open,
    .reader_read = disk_reader_read,
    .reader_confirm = disk_reader_confirm,
    .reader_close = disk_reader_close,
};

/* The last name need not exist. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT || !*path)
        return resolved;
    char *for_parent = strdup(path), *for_name = strdup(path);
    char *parent = for_parent && for_name ? realpath(dirname(for_parent), NULL) : NULL;
    error_report unused;
    if (parent)
        resolved = text_format(&unused, "%s/%s", parent[1] ? parent : "", basename(for_name));
    free(parent);
    free(for_parent);
    free(for_name);
    return resolved;
}

char *disk_locate(const char *path, error_report *error)
{
    char *location = resolve(path);
    if (!location)
        error_format_system(error, errno, "cannot open %s", path);
    return location;
}

int disk_open(const char *path, kv_store **opened, error_report *error)
{
    char *location = resolve(path);
    if (!location)
        return error_system(error, errno, "cannot open %s", path);
    disk_store *store = malloc(sizeof *store);
    if (!store) {
        free(location);
        return error_no_memory(error);
    }
    *store = (disk_store){{.backend = &disk_backend, .location = location}, .root = -1};
    *opened = &store->base;
    return 0;
}
