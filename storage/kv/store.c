/* A store's life, and what it says of itself. */
#include "common/map.h"
#include "common/runtime.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/log.h"
#include "storage/kv/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

int kv_open(kv_opener opener, const char *target, kv_mode mode, const kv_settings *settings,
            kv_store **store, error_report *error)
{
    runtime_store_opened();
    descriptors_claim();
    do
        *store = log_open(error) < 0 ? NULL : opener(target, mode, settings, error);
    while (!*store && descriptors_retry(error));
    descriptors_release();
    if (!*store) {
        runtime_store_closed();
        return -1;
    }
    (*store)->settings = *settings;
    (*store)->is_writable = mode != KV_READ;
    (*store)->syncs = settings->sync;
    return 0;
}

void kv_require_sync(kv_store *store)
{
    store->syncs = true;
}

void kv_relax_lock(kv_store *store)
{
    if (store->backend->relax_lock)
        store->backend->relax_lock(store);
}

bool kv_is_set_apart(kv_store *store, const char *prefix)
{
    return store->backend->is_set_apart && store->backend->is_set_apart(store, prefix);
}

uint64_t kv_revision(kv_store *store)
{
    return store->backend->revision ? store->backend->revision(store) : 0;
}

int kv_describe(kv_store *store, struct json *facts, error_report *error)
{
    return store->backend->describe ? store->backend->describe(store, facts, error) : 0;
}

const int *kv_descriptor(const kv_store *store)
{
    return store->backend->descriptor ? store->backend->descriptor(store) : NULL;
}

const kv_batch_steps *kv_batch_steps_of(const kv_store *store)
{
    return store->backend->batch_steps;
}

static int run_optional(kv_store *store, int (*step)(kv_store *, error_report *), const char *verb,
                        error_report *error)
{
    int status;
    if (!step)
        return 0;
    request_claim(store);
    do
        status = step(store, error);
    while (request_must_repeat(store, status, error));
    return status < 0 ? error_wrap(error, "cannot %s %s", verb, store->location) : 0;
}

void kv_expect_burst(kv_store *store, bool is_expected)
{
    if (store->backend->expect_burst)
        store->backend->expect_burst(store, is_expected);
}

int kv_flush(kv_store *store, error_report *error)
{
    return run_optional(store, store->backend->flush, "flush", error) < 0 ? -1 : log_flush(error);
}

int kv_prepare_close(kv_store *store, error_report *error)
{
    if (run_optional(store, store->backend->flush, "flush", error) < 0 ||
        run_optional(store, store->backend->close, "close", error) < 0)
        return -1;
    return log_flush(error);
}

int kv_close(kv_store *store, error_report *error)
{
    if (!store)
        return 0;
    char *location = store->location;
    int status = kv_prepare_close(store, error);
    store->backend->destroy(store);
    free(location);
    runtime_store_closed();
    return status;
}

const char *kv_location(const kv_store *store)
{
    return store->location;
}

kv_identity kv_identity_of(const kv_store *store)
{
    return store->backend->identity(store);
}

size_t kv_identity_bucket(kv_identity identity)
{
    return hash_bytes(&identity, sizeof identity) % KV_IDENTITY_BUCKETS;
}

bool kv_identity_equal(kv_identity a, kv_identity b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

bool kv_lacks_space(const error_report *error)
{
    return error->system_code == ENOSPC || error->system_code == EDQUOT;
}
