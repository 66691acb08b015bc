#include "storage/kv/backend.h"
#include "storage/kv/location.h"
#include "storage/kv/log.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

int kv_open(const char *location, const kv_settings *settings, kv_store **store,
            error_report *error)
{
    if (log_configure(error) < 0)
        return -1;
    if (location_is_url(location))
        return remote_open(location, settings, store, error);
    if (disk_open(location, store, error) < 0)
        return -1;
    (*store)->settings = *settings;
    return 0;
}

int kv_flush(kv_store *store, error_report *error)
{
    if (store->backend->flush && store->backend->flush(store, error) < 0)
        return error_wrap(error, "cannot flush %s", store->location);
    return 0;
}

int(kv_close)(kv_store *store, error_report *error)
{
    if (!store)
        return 0;
    char *location = store->location;
    int status = kv_flush(store, error);
    if (status == 0 && store->backend->finish && store->backend->finish(store, error) < 0)
        status = error_wrap(error, "cannot close %s", location);
    store->backend->destroy(store);
    free(location);
    return status;
}

void kv_shutdown(void)
{
    remote_shutdown();
    log_shutdown();
}

const char *kv_location(const kv_store *store)
{
    return store->location;
}

kv_capabilities kv_capabilities_of(const kv_store *store)
{
    bool remote = store->backend->start != NULL;
    if (!store->backend->capabilities) /* OLD */
        return (kv_capabilities){remote, remote, true, !remote, !remote, .longest_key = SIZE_MAX};
    return store->backend->capabilities(store);
}

kv_identity kv_identity_of(const kv_store *store)
{
    return store->backend->identity(store);
}

kv_identity kv_identity_of_inode(const struct stat *status)
{
    return (kv_identity){{status->st_dev, status->st_ino, 1}};
}

bool kv_identity_equal(kv_identity a, kv_identity b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}
