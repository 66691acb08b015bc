/* What a backend does with its lease. Writes that need the lease first wait for its thread, which
 * also renews it. Writes of one key then take turns, since the server may not keep them apart. */
#include "common/runtime.h"
#include "storage/kv/cloud/cloud.h"

#include <limits.h>
#include <string.h>
#include <time.h>

static bool is_under_claim(const cloud_lease *lease, const char *key)
{
    char prefix[PATH_MAX];
    (void)snprintf(prefix, sizeof prefix, "%s", key);
    for (char *slash; (slash = strrchr(prefix, '/')); *slash = '\0') {
        slash[1] = '\0';
        const claim_entry *entry = claim_table_find(&lease->claims, prefix);
        if (entry && entry->held)
            return true;
    }
    return false;
}

/* The bits of the conditions that a write counts on, and that are not yet known to work. Under
 * a claim, the writer has looked since it was admitted, so a condition only guards against others.
 * While it is unknown, there have been none, and one who comes finds out for itself. */
static unsigned unknown_conditions(const cloud_store *store, const kv_request *request)
{
    kv_condition condition = request->operation != KV_UPDATE ? request->condition
                             : request->likely_current       ? KV_IF_VERSION
                             : request->likely_absent        ? KV_IF_ABSENT
                                                             : KV_ALWAYS;
    return condition != KV_ALWAYS && store->support[condition] == SUPPORT_UNKNOWN &&
                   !is_under_claim(&store->lease, request->key)
               ? 1U << condition
               : 0;
}

/* The bit of a large put's condition, if it is not yet known to work on an upload in parts. */
static unsigned unknown_in_parts(const cloud_store *store, const kv_request *request)
{
    kv_condition condition = request->operation == KV_PUT ? request->condition : KV_ALWAYS;
    return condition != KV_ALWAYS && store->support[condition] != SUPPORT_IGNORED &&
                   store->support_in_parts[condition] == SUPPORT_UNKNOWN &&
                   kv_parts_size(request) > store->http.provider->largest_single_put
               ? 1U << condition
               : 0;
}

static bool is_admitted(const cloud_lease *lease)
{
    const claim_entry *admission = claim_table_find(&lease->claims, LEASE_ADMISSION);
    return admission && admission->held && lease_is_trusted(lease);
}

static void start_write(cloud_store *store, kv_request *request)
{
    (request->operation == KV_PUT      ? cloud_put
     : request->operation == KV_UPDATE ? cloud_update
                                       : cloud_delete)(&store->http, request);
}

/* A step is part of a write that has the turn, or is the lease's own. */
static void start_in_turn(cloud_store *store, kv_request *request)
{
    cloud_lease *lease = &store->lease;
    size_t size = strlen(request->key);
    int status = 0;
    request->next = NULL;
    pthread_mutex_lock(&lease->lock);
    kv_request *before = request->is_step ? NULL : map_get(&lease->turns, request->key, size);
    while (before && before->next)
        before = before->next;
    if (before)
        before->next = request;
    else if (!request->is_step)
        status = map_put(&lease->turns, request->key, size, request, &request->error);
    pthread_mutex_unlock(&lease->lock);
    if (status < 0)
        kv_finish(&store->http.base, request, KV_FAILED);
    else if (!before)
        start_write(store, request);
}

void cloud_end_write(http_store *store, kv_request *request, kv_status status)
{
    cloud_lease *lease = &((cloud_store *)store)->lease;
    kv_request *next = NULL;
    if (!request->is_step) {
        size_t size = strlen(request->key);
        pthread_mutex_lock(&lease->lock);
        map_remove(&lease->turns, request->key, size);
        if ((next = request->next)) /* which needs no more room than has just been freed */
            (void)!map_put(&lease->turns, next->key, size, next, ERROR_IGNORED);
        pthread_mutex_unlock(&lease->lock);
    }
    if (next) {
        /* Its guesses were made before this write. */
        next->likely_absent = false;
        next->likely_current = NULL;
        start_write((cloud_store *)store, next);
    }
    kv_finish(&store->base, request, status);
}

/* Takes the waiting writes, oldest first. */
static kv_request *take_waiting(cloud_store *store, unsigned *conditions, unsigned *in_parts)
{
    cloud_lease *lease = &store->lease;
    kv_request *first = NULL;
    pthread_mutex_lock(&lease->lock);
    for (kv_request *request; (request = lease->waiting); first = request) {
        lease->waiting = request->next;
        request->next = first;
        *conditions |= unknown_conditions(store, request);
        *in_parts |= unknown_in_parts(store, request);
    }
    pthread_mutex_unlock(&lease->lock);
    return first;
}

static void admit_waiting(cloud_store *store)
{
    error_report error;
    unsigned conditions = 0, in_parts = 0;
    pthread_mutex_lock(&store->lease.talk);
    int status = contest_claims(store, NULL, 0, &error);
    kv_request *next = take_waiting(store, &conditions, &in_parts);
    if (status == 0)
        status = lease_probe(store, conditions, &error);
    if (status == 0)
        status = lease_probe_in_parts(store, in_parts, &error);
    pthread_mutex_unlock(&store->lease.talk);
    for (kv_request *request; (request = next);) {
        next = request->next;
        if (status == 0) {
            start_in_turn(store, request);
            continue;
        }
        request->error = error;
        kv_finish(&store->http.base, request, KV_FAILED);
    }
}

static uint64_t time_to_renewal(const cloud_lease *lease)
{
    uint64_t passed = lease->sent_at > 0 ? claim_clock() - lease->tried_at : 0;
    return passed < LEASE_RENEWAL_MS ? LEASE_RENEWAL_MS - passed : 0;
}

/* A failure shows when the lease is next needed. */
static void renew(cloud_store *store)
{
    cloud_lease *lease = &store->lease;
    pthread_mutex_lock(&lease->talk);
    if (time_to_renewal(lease) == 0)
        (void)!lease_publish(store, store->twin, ERROR_IGNORED);
    pthread_mutex_unlock(&lease->talk);
}

static void *keep_lease(void *argument)
{
    cloud_store *store = argument;
    cloud_lease *lease = &store->lease;
    pthread_mutex_lock(&lease->lock);
    while (!lease->is_closing) {
        uint64_t wait = time_to_renewal(lease);
        void (*task)(cloud_store *) = lease->waiting ? admit_waiting : wait == 0 ? renew : NULL;
        if (task) {
            pthread_mutex_unlock(&lease->lock);
            task(store);
            pthread_mutex_lock(&lease->lock);
            continue;
        }
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        uint64_t nanoseconds = (uint64_t)until.tv_nsec + wait * 1000000;
        until.tv_sec += (time_t)(nanoseconds / 1000000000);
        until.tv_nsec = (long)(nanoseconds % 1000000000);
        pthread_cond_clockwait(&lease->changed, &lease->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&lease->lock);
    return NULL;
}

static int need_thread(cloud_store *store, error_report *error)
{
    cloud_lease *lease = &store->lease;
    int code = lease->has_thread ? 0 : runtime_start_thread(&lease->thread, keep_lease, store);
    lease->has_thread = code == 0;
    return code == 0 ? 0 : error_system(error, code, "cannot start a thread");
}

void cloud_write(cloud_store *store, kv_request *request)
{
    cloud_lease *lease = lease_of(store);
    pthread_mutex_lock(&lease->lock);
    bool waits = unknown_in_parts(store, request) ||
                 (!request->is_step && (!is_admitted(lease) || unknown_conditions(store, request)));
    int status = waits ? need_thread(store, &request->error) : 0;
    if (waits && status == 0) {
        request->next = lease->waiting;
        lease->waiting = request;
        pthread_cond_signal(&lease->changed);
    }
    pthread_mutex_unlock(&lease->lock);
    if (status < 0)
        kv_finish(&store->http.base, request, KV_FAILED);
    else if (!waits)
        start_in_turn(store, request);
}

/* It goes with the next lease that is sent, which is mostly the one that admits this writer. */
static int add_presence(cloud_lease *lease, kv_claim *claim, error_report *error)
{
    pthread_mutex_lock(&lease->lock);
    claim_entry *entry = claim_table_add(&lease->claims, claim->prefix, error);
    if (entry) {
        entry->held = CLAIM_SHARED;
        lease->has_unsent = claim->is_granted = true;
    }
    pthread_mutex_unlock(&lease->lock);
    return entry ? 0 : -1;
}

int cloud_claim(kv_store *base, kv_claim *claims, size_t count, error_report *error)
{
    cloud_store *store = (cloud_store *)base;
    cloud_lease *lease = lease_of(store);
    pthread_mutex_lock(&lease->lock);
    int status = need_thread(store, error);
    pthread_mutex_unlock(&lease->lock);
    pthread_mutex_lock(&lease->talk);
    if (status == 0)
        status = count == 1 && is_presence(claims->prefix) && !claims->is_exclusive
                     ? add_presence(lease, claims, error)
                     : contest_claims(store, claims, count, error);
    pthread_mutex_unlock(&lease->talk);
    return status;
}

void cloud_unclaim(kv_store *store, const char *prefix)
{
    cloud_lease *lease = lease_of((cloud_store *)store);
    pthread_mutex_lock(&lease->lock);
    claim_entry *entry = claim_table_find(&lease->claims, prefix);
    if (entry)
        claim_table_remove(&lease->claims, entry);
    lease->is_stale |= entry != NULL;
    pthread_mutex_unlock(&lease->lock);
}

int cloud_confirm_claims(kv_store *store, error_report *error)
{
    cloud_lease *lease = lease_of((cloud_store *)store);
    pthread_mutex_lock(&lease->lock);
    bool is_sure =
        (lease_is_trusted(lease) && !lease->has_unsent) || !lease_has_claims(lease, true);
    pthread_mutex_unlock(&lease->lock);
    return is_sure ? 0 : cloud_claim(store, NULL, 0, error);
}

/* A lease that cannot be changed now runs out by itself, so that is no failure of the flush. */
int cloud_flush(kv_store *base, error_report *error)
{
    cloud_store *store = (cloud_store *)base;
    cloud_lease *lease = lease_of(store);
    (void)error;
    pthread_mutex_lock(&lease->talk);
    pthread_mutex_lock(&lease->lock);
    bool is_needed = lease_has_claims(lease, true), is_stale = lease->is_stale;
    pthread_mutex_unlock(&lease->lock);
    if (!is_needed)
        (void)!lease_withdraw(store, ERROR_IGNORED);
    else if (is_stale)
        (void)!lease_publish(store, base, ERROR_IGNORED);
    pthread_mutex_unlock(&lease->talk);
    return 0;
}

void cloud_end_lease(cloud_store *store)
{
    cloud_lease *lease = lease_of(store);
    pthread_mutex_lock(&lease->lock);
    lease->is_closing = true;
    pthread_cond_signal(&lease->changed);
    pthread_mutex_unlock(&lease->lock);
    if (lease->has_thread)
        pthread_join(lease->thread, NULL);
    (void)!lease_withdraw(store, ERROR_IGNORED);
    buffer_free(&lease->text);
    map_free(&lease->turns);
}
