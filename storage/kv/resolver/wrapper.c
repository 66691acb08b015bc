#include "storage/kv/resolver/wrapper.h"

#include "common/limits.h"
#include "storage/kv/cloud/zip/remote_zip.h"
#include "storage/kv/reference/icechunk/icechunk.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/resolver/internal.h"

#include <errno.h>

static bool suggests_zip(const kv_store *store)
{
    return remote_zip_is_suggested(kv_location(store));
}

/* `wrap` leaves the store as it is where it finds nothing. The first that finds something wins. */
static const struct wrapper {
    bool (*is_suggested)(const kv_store *store);
    int (*wrap)(kv_store **store, error_report *error);
    bool is_object;    /* and not a prefix, so it is never a whole bucket */
    bool has_any_name; /* in common use, so it is worth a request whenever a store is created */
} wrappers[] = {
    {suggests_zip, remote_zip_wrap, true, true},
    {icechunk_is_suggested, wrap_icechunk, false, false},
    {kerchunk_is_suggested, wrap_kerchunk, true, false},
};

typedef enum occasion {
    AT_OPEN,
    AT_CREATION,
    WITHOUT_ROOT
} occasion;

static bool may_be_wrapped(const kv_store *store)
{
    return resolver_is_url(kv_location(store)) && !kv_capabilities_of(store).holds_documents;
}

static bool is_due(const struct wrapper *wrapper, const kv_store *store, occasion now)
{
    if (wrapper->is_object && !strchr(strstr(kv_location(store), "://") + strlen("://"), '/'))
        return false;
    if (wrapper->is_suggested(store))
        return now != WITHOUT_ROOT;
    return now == WITHOUT_ROOT || (now == AT_CREATION && wrapper->has_any_name);
}

static int try_wrappers(kv_store **store, occasion now, error_report *error)
{
    const kv_store *given = *store;
    for (size_t i = 0; i < COUNT_OF(wrappers) && *store == given && may_be_wrapped(given); i++)
        if (is_due(&wrappers[i], given, now) && wrappers[i].wrap(store, error) < 0)
            return -1;
    return 0;
}

int resolver_wrap(kv_mode mode, kv_store **store, error_report *error)
{
    bool creates = mode == KV_CREATE || mode == KV_REPLACE;
    if (mode == KV_JOIN || try_wrappers(store, creates ? AT_CREATION : AT_OPEN, error) == 0)
        return 0;
    (void)kv_close(*store, ERROR_IGNORED); /* nothing was written */
    *store = NULL;
    return -1;
}

static bool has_name_of_file(const kv_store *store)
{
    const char *suffix = strrchr(kv_last_name(kv_location(store)), '.');
    return suffix && !store->is_writable && is_due(&wrappers[0], store, WITHOUT_ROOT) &&
           (strncmp(suffix, ".h5", 3) == 0 || strncmp(suffix, ".hdf", 4) == 0 ||
            strncmp(suffix, ".nc", 3) == 0);
}

/* Without a listing these are guesses, whose failure must not hide a Zarr store. Where there is
 * none, resolver_fall_back meets the failure again. The second spares an archive the requests for
 * a root of Zarr 2. */
int resolver_find_repository(kv_store **store, const kv_listing *top, error_report *error)
{
    if (!may_be_wrapped(*store))
        return 0;
    if (top)
        return icechunk_wrap(store, top, opener_of_url, error);
    if (!icechunk_is_suggested(*store))
        (void)!wrap_icechunk(store, ERROR_IGNORED);
    if (may_be_wrapped(*store) && has_name_of_file(*store))
        (void)!remote_zip_wrap(store, ERROR_IGNORED);
    return 0;
}

/* Elsewhere, this key has been read for the root's sake. */
static void explain_parquet(kv_store *store, error_report *error)
{
    kv_request get = {KV_GET, ".zmetadata", .limit = MAX_DOCUMENT_SIZE};
    if (!kv_capabilities_of(store).has_latency && kv_run(store, &get) == KV_OK)
        (void)!kerchunk_refuse_parquet(buffer_view(&get.body), error);
    kv_request_free(&get);
}

/* A signed URL, or a bucket that may not be listed, forbids the keys that are not there. */
int resolver_fall_back(kv_store **store, error_report *error)
{
    const kv_store *given = *store;
    if ((error->kind != ERROR_NOT_FOUND && error->system_code != EACCES) ||
        try_wrappers(store, WITHOUT_ROOT, error) < 0)
        return -1;
    if (*store != given)
        return 0;
    explain_parquet(*store, error);
    return -1;
}
