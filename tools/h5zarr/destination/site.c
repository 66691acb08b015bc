/* The site: where the result is built. */
#include "destination/internal.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

const char *destination_site(const convert_destination *destination)
{
    return destination->plan.is_in_place ? destination->name : destination->partial;
}

bool site_is_file(const convert_destination *destination)
{
    return destination->is_native || destination->options->container == KV_CONTAINER_ZIP;
}

/* In place, the run is one writer, which a server that ignores conditions requires. */
int site_open(convert_destination *destination, kv_locking locking, error_report *error)
{
    kv_settings settings = destination->settings;
    settings.locking = locking;
    if (destination->plan.is_in_place && destination->home)
        destination->keys = destination->home;
    return destination->keys ? 0
                             : resolver_open(destination_site(destination), KV_JOIN, &settings,
                                             &destination->keys, error);
}

int destination_open(convert_destination *destination, bool among_ranks, error_report *error)
{
    return site_open(destination, among_ranks ? KV_LOCK_AMONG_RANKS : destination->settings.locking,
                     error);
}

int destination_close(convert_destination *destination, error_report *error)
{
    kv_store *keys = destination->keys;
    destination->keys = NULL;
    return keys == destination->home ? 0 : kv_close(keys, error);
}

static int clear_store(convert_destination *destination, int format, bool keeps_work,
                       error_report *error)
{
    if (site_open(destination, destination->settings.locking, error) < 0 ||
        keys_clear(destination->keys, format, keeps_work, error) < 0)
        return -1;
    /* A local store is opened again when it has the document that shows its permissions. */
    return destination->is_url ? 0 : destination_close(destination, error);
}

static int remove_empty_tree(const char *path, error_report *error)
{
    kv_store *store;
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    if (rmdir(path) == 0 || errno == ENOENT)
        return 0;
    if (resolver_open(path, KV_WRITE, &(kv_settings){0}, &store, error) < 0)
        return -1;
    int status = kv_run_all(store, &list, 1, error);
    if (status == 0 && list.listing.count > 0)
        status = error_set(error, ERROR_EXISTS, "%s/%s is in the way, and is not part of a store",
                           path, list.listing.entries[0].name);
    if (status == 0)
        status = kv_delete_prefix(store, "", error);
    kv_request_free(&list);
    (void)kv_close(store, ERROR_IGNORED); /* it is about to go */
    return status < 0 ? -1 : resolver_remove_file(path, error);
}

static int clear_path(convert_destination *destination, int format, bool keeps_work,
                      error_report *error)
{
    const char *path = destination->partial;
    struct stat inode;
    if (lstat(path, &inode) < 0)
        return keeps_work ? 0 : record_remove(destination, error);
    if (keeps_work)
        return destination->is_native ? 0 : clear_store(destination, format, true, error);
    if (!S_ISDIR(inode.st_mode))
        return resolver_remove_file(path, error) < 0 ? -1 : record_remove(destination, error);
    if (clear_store(destination, format, false, error) < 0 || record_remove(destination, error) < 0)
        return -1;
    return remove_empty_tree(path, error);
}

/* The record goes last, since it is what tells that the rest is ours. */
int site_clear(convert_destination *destination, int format, bool keeps_work, error_report *error)
{
    if (!destination->is_url)
        return clear_path(destination, format, keeps_work, error);
    if (clear_store(destination, format, keeps_work, error) < 0)
        return -1;
    return keeps_work ? 0 : record_remove(destination, error);
}
