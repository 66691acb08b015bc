#include "storage/kv/resolver/wrapper.h"

#include "storage/kv/cloud/zip/remote_zip.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>

/* `wrap` leaves the store as it is where it finds nothing. The first that finds something wins. */
static const struct {
    bool (*is_suggested)(const char *location);
    int (*wrap)(kv_store **store, error_report *error);
} wrappers[] = {
    {remote_zip_is_suggested, remote_zip_wrap},
};

/* Tries the kinds that the name suggests, or the others. */
static int try_wrappers(kv_store **store, bool suggested, error_report *error)
{
    const kv_store *given = *store;
    const char *location = kv_location(given);
    if (!resolver_is_url(location) || !strchr(strstr(location, "://") + strlen("://"), '/'))
        return 0;
    for (size_t i = 0; i < COUNT_OF(wrappers) && *store == given; i++)
        if (wrappers[i].is_suggested(location) == suggested && wrappers[i].wrap(store, error) < 0)
            return -1;
    return 0;
}

int resolver_wrap(kv_mode mode, kv_store **store, error_report *error)
{
    bool creates = mode == KV_CREATE || mode == KV_REPLACE;
    if (mode == KV_JOIN || (try_wrappers(store, true, error) == 0 &&
                            (!creates || try_wrappers(store, false, error) == 0)))
        return 0;
    (void)kv_close(*store, ERROR_IGNORED); /* nothing was written */
    *store = NULL;
    return -1;
}

/* A signed URL, or a bucket that may not be listed, forbids the keys that are not there. */
int resolver_fall_back(kv_store **store, error_report *error)
{
    const kv_store *given = *store;
    if ((error->kind != ERROR_NOT_FOUND && error->system_code != EACCES) ||
        try_wrappers(store, false, error) < 0)
        return -1;
    return *store == given ? -1 : 0;
}
