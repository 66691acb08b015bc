#include "storage/kv/posix/posix.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

static kv_status posix_run(kv_store *store, kv_request *request)
{
    switch (request->operation) {
    case KV_PUT:
    case KV_UPDATE:
    case KV_DELETE:
        return posix_write((posix_store *)store, request);
    case KV_LIST:
    case KV_LIST_ALL:
        return posix_list((posix_store *)store, request);
    default:
        return kv_get_by_reader(store, request);
    }
}

static void posix_close(kv_store *base)
{
    posix_store *store = (posix_store *)base;
    if (store->root >= 0)
        close(store->root);
    free(store);
}

static const kv_backend posix_backend = {
    .run = posix_run,
    .close = posix_close,
    .delete_prefix = posix_delete_prefix,
    .move_prefix = posix_move_prefix,
    .list_leftovers = posix_list_leftovers,
    .reader_open = posix_reader_open,
    .reader_read = posix_reader_read,
    .reader_close = posix_reader_close,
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

int posix_open(const char *path, kv_store **opened, error_report *error)
{
    char *location = resolve(path);
    if (!location)
        return error_system(error, errno, "cannot open %s", path);
    posix_store *store = malloc(sizeof *store);
    if (!store) {
        free(location);
        return error_no_memory(error);
    }
    *store = (posix_store){{.backend = &posix_backend, .location = location, .can_list = true}, -1};
    *opened = &store->base;
    return 0;
}
