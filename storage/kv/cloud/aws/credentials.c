/* Keeps fetched credentials for the whole process, since a program may open thousands of stores. */
#include "storage/kv/cloud/aws/credentials.h"

#include "common/map.h"
#include "common/runtime.h"
#include "storage/kv/descriptors.h"

#include <string.h>

enum {
    REFRESH_MARGIN_SECONDS = 300,
    KEPT_SOURCES = 4
};

typedef struct kept_credentials {
    uint64_t identity;
    time_t next_fetch; /* 0 for never */
    bool has_outcome;
    bool usable;
    aws_credentials credentials;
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

static uint64_t identify(const aws_settings *settings)
{
    uint64_t identity = 0;
    for (const credential_source *source = settings->sources;; source++) {
        const char *texts[] = {source->key_id,  source->token,        source->token_file,
                               source->command, source->url,          source->role,
                               source->secret,  source->session_name, source->external_id};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            identity = identity * 31 + (texts[i] ? hash_bytes(texts[i], strlen(texts[i])) : 0);
        if (source->kind != SOURCE_ROLE)
            return identity | 1;
    }
}

static kept_credentials *lock_entry(const aws_settings *settings)
{
    uint64_t identity = identify(settings);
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
static void keep_outcome(kept_credentials *entry, const aws_credentials *fresh,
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
        entry->next_fetch = now + 2;
    else if (expiry == 0)
        entry->next_fetch = 0;
    else if (left / 2 > REFRESH_MARGIN_SECONDS)
        entry->next_fetch = expiry - REFRESH_MARGIN_SECONDS;
    else
        entry->next_fetch = now + (left < 2 ? 1 : left / 2);
}

/* Fails only for want of descriptors, which says nothing about the source. */
static int renew_if_due(const aws_settings *settings, error_report *error)
{
    aws_credentials fresh;
    bool is_wanted = is_due(lock_entry(settings));
    pthread_mutex_unlock(&lock);
    if (!is_wanted)
        return 0;
    int status = credentials_fetch(settings, settings->sources, &fresh, error);
    if (status < 0 && descriptors_ran_out(error))
        return -1;
    keep_outcome(lock_entry(settings), status < 0 ? NULL : &fresh, error);
    pthread_mutex_unlock(&lock);
    return 0;
}

int credentials_renew(const aws_settings *settings, error_report *error)
{
    int status;
    descriptors_claim();
    do {
        pthread_mutex_lock(&fetch_lock);
        status = renew_if_due(settings, error);
        pthread_mutex_unlock(&fetch_lock);
    } while (status < 0 && descriptors_retry(error));
    descriptors_release();
    return status;
}

static bool are_renewable(const aws_settings *settings)
{
    return settings->sources->kind != SOURCE_KEYS && settings->sources->kind != SOURCE_NONE;
}

http_readiness credentials_get(const aws_settings *settings, bool has_renewed,
                               aws_credentials *credentials, error_report *error)
{
    if (!are_renewable(settings))
        return credentials_fetch(settings, settings->sources, credentials, error);

    const kept_credentials *entry = lock_entry(settings);
    http_readiness readiness = entry->usable ? HTTP_READY : HTTP_FAILED;
    if (!entry->has_outcome || (!has_renewed && is_due(entry)))
        readiness = HTTP_NEEDS_RENEWAL;
    else if (entry->usable)
        *credentials = entry->credentials;
    else
        *error = entry->error;
    pthread_mutex_unlock(&lock);
    return readiness;
}

bool credentials_distrust(const aws_settings *settings)
{
    if (!are_renewable(settings))
        return false;
    lock_entry(settings)->next_fetch = 1;
    pthread_mutex_unlock(&lock);
    return true;
}
