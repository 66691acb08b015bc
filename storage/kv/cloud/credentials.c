/* Keeps fetched credentials for the whole process, since a program may open thousands of stores. */
#include "storage/kv/cloud/credentials.h"

#include "common/map.h"
#include "common/runtime.h"
#include "storage/kv/descriptors.h"

#include <string.h>

enum {
    REFRESH_MARGIN_SECONDS = 300,
    FAILURE_SECONDS = 2,
    MAX_DOUBLINGS = 8,
    KEPT_SOURCES = 4
};

typedef struct kept_credentials {
    uint64_t identity;
    time_t next_fetch; /* 0 for never */
    bool has_outcome;
    bool usable;
    bool is_missing; /* the source is optional, and has never given any */
    bool is_missed;  /* a request was refused for that, so the source is worth asking again */
    unsigned misses;
    cloud_credentials credentials;
    error_report error; /* why not usable */
} kept_credentials;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kept_credentials kept[KEPT_SOURCES];
static size_t replacements;

/* Lets one thread fetch while others wait for its result. A fetch can be slow, so a fork does not
 * wait for this lock. */
static pthread_mutex_t fetch_lock = PTHREAD_MUTEX_INITIALIZER;

static void forget_fetch(void)
{
    pthread_mutex_init(&fetch_lock, NULL);
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .in_child = forget_fetch)

uint64_t credentials_identify(uint64_t identity, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        identity = identity * 31 + (texts[i] ? hash_bytes(texts[i], strlen(texts[i])) : 0);
    return identity | 1;
}

static kept_credentials *lock_entry(const credential_supply *supply)
{
    uint64_t identity = supply->identity;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < KEPT_SOURCES; i++)
        if (kept[i].identity == identity)
            return &kept[i];
    kept_credentials *entry = &kept[replacements++ % KEPT_SOURCES];
    *entry = (kept_credentials){.identity = identity, .next_fetch = 1};
    return entry;
}

static bool is_due(const kept_credentials *entry)
{
    return entry->next_fetch != 0 && time(NULL) >= entry->next_fetch;
}

/* `fresh` is NULL after a failure. */
static void keep_outcome(kept_credentials *entry, const cloud_credentials *fresh,
                         const error_report *error)
{
    time_t now = time(NULL);
    if (fresh)
        entry->credentials = *fresh;
    else
        entry->error = *error;
    entry->has_outcome = true;
    time_t expiry = entry->credentials.expiry, left = expiry - now;
    /* The old ones serve while they last. A failure stands for a moment, so that a batch of
     * requests does not repeat it for each. */
    entry->usable = fresh || (entry->usable && left > 0);
    if (!entry->usable)
        entry->next_fetch = now + FAILURE_SECONDS;
    else if (expiry == 0)
        entry->next_fetch = 0;
    else if (left / 2 > REFRESH_MARGIN_SECONDS)
        entry->next_fetch = expiry - REFRESH_MARGIN_SECONDS;
    else
        entry->next_fetch = now + (left < 2 ? 1 : left / 2);
}

/* Fails only for want of descriptors, which says nothing about the source. */
static int renew_if_due(const credential_supply *supply, error_report *error)
{
    cloud_credentials fresh;
    bool is_wanted = is_due(lock_entry(supply));
    pthread_mutex_unlock(&lock);
    if (!is_wanted)
        return 0;
    int status = supply->fetch(supply->source, &fresh, error);
    if (status < 0 && descriptors_ran_out(error))
        return -1;
    kept_credentials *entry = lock_entry(supply);
    entry->is_missing =
        status < 0 && supply->is_optional && (entry->is_missing || !entry->has_outcome);
    entry->is_missed = false;
    keep_outcome(entry, status < 0 ? NULL : &fresh, error);
    /* A public bucket may refuse every missing key, and each further look can take a second. */
    if (entry->is_missing) {
        entry->next_fetch = time(NULL) + (FAILURE_SECONDS << entry->misses);
        entry->misses += entry->misses < MAX_DOUBLINGS;
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

int credentials_renew(const credential_supply *supply, error_report *error)
{
    int status;
    descriptors_claim();
    do {
        pthread_mutex_lock(&fetch_lock);
        status = renew_if_due(supply, error);
        pthread_mutex_unlock(&fetch_lock);
    } while (status < 0 && descriptors_retry(error));
    descriptors_release();
    return status;
}

http_readiness credentials_get(const credential_supply *supply, bool has_renewed,
                               cloud_credentials *credentials, error_report *error)
{
    if (supply->identity == 0)
        return supply->fetch(supply->source, credentials, error);

    const kept_credentials *entry = lock_entry(supply);
    bool is_given_up = entry->is_missing && !entry->is_missed;
    http_readiness readiness = entry->usable || entry->is_missing ? HTTP_READY : HTTP_FAILED;
    if (!entry->has_outcome || (!has_renewed && is_due(entry) && !is_given_up))
        readiness = HTTP_NEEDS_RENEWAL;
    else if (entry->usable)
        *credentials = entry->credentials;
    else if (entry->is_missing)
        *credentials->key_id = *credentials->token = '\0';
    else
        *error = entry->error;
    pthread_mutex_unlock(&lock);
    return readiness;
}

bool credentials_distrust(const credential_supply *supply)
{
    if (supply->identity == 0)
        return false;
    lock_entry(supply)->next_fetch = 1;
    pthread_mutex_unlock(&lock);
    return true;
}

void credentials_explain(const credential_supply *supply, error_report *error)
{
    if (supply->identity == 0)
        return;
    kept_credentials *entry = lock_entry(supply);
    entry->is_missed = entry->is_missing;
    if (entry->is_missing)
        error_advise(error, entry->error.message);
    pthread_mutex_unlock(&lock);
}
