#include "storage/kv/backend.h"
#include "storage/kv/location.h"
#include "storage/kv/log.h"

#include <stdlib.h>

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

void kv_close(kv_store *store)
{
    if (!store)
        return;
    char *location = store->location;
    store->backend->close(store);
    free(location);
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

bool kv_is_remote(const kv_store *store)
{
    return store->backend->start != NULL;
}

bool kv_can_list(const kv_store *store)
{
    return store->can_list;
}
