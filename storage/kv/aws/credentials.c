/* Keeps fetched credentials for the whole process, since a program may open thousands of stores. */
#include "storage/kv/aws/credentials.h"

#include "common/map.h"

#include <pthread.h>
#include <string.h>

enum {
    REFRESH_MARGIN_SECONDS = 300,
    KEPT_SOURCES = 4
};

typedef struct kept_credentials {
    uint64_t identity;
    time_t next_fetch; /* 0 for never */
    bool usable;
    aws_credentials credentials;
    error_report error; /* why not usable */
} kept_credentials;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static kept_credentials kept[KEPT_SOURCES];
static size_t replacements;

/* A fetch can be slow, so a fork does not wait for the lock. */
static void reset_in_child(void)
{
    if (pthread_mutex_trylock(&lock) != 0)
        memset(kept, 0, sizeof kept);
    pthread_mutex_init(&lock, NULL);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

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
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t identity = identify(settings);
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < KEPT_SOURCES; i++)
        if (kept[i].identity == identity)
            return &kept[i];
    kept_credentials *entry = &kept[replacements++ % KEPT_SOURCES];
    *entry = (kept_credentials){.identity = identity, .next_fetch = 1};
    return entry;
}

static void refresh(const aws_settings *settings, kept_credentials *entry)
{
    aws_credentials fresh;
    bool fetched = credentials_fetch(settings, settings->sources, &fresh, &entry->error) == 0;
    time_t now = time(NULL);
    if (fetched)
        entry->credentials = fresh;
    time_t expiry = entry->credentials.expiry, left = expiry - now;
    /* The old ones serve while they last. A failure stands for a moment, so that a batch of
     * requests does not repeat it for each. */
    entry->usable = fetched || (entry->usable && left > 0);
    if (!entry->usable)
        entry->next_fetch = now + 2;
    else if (expiry == 0)
        entry->next_fetch = 0;
    else if (left / 2 > REFRESH_MARGIN_SECONDS)
        entry->next_fetch = expiry - REFRESH_MARGIN_SECONDS;
    else
        entry->next_fetch = now + (left < 2 ? 1 : left / 2);
}

int credentials_get(const aws_settings *settings, aws_credentials *credentials, error_report *error)
{
    source_kind kind = settings->sources->kind;
    if (kind == SOURCE_KEYS || kind == SOURCE_NONE)
        return credentials_fetch(settings, settings->sources, credentials, error);

    kept_credentials *entry = lock_entry(settings);
    if (entry->next_fetch != 0 && time(NULL) >= entry->next_fetch)
        refresh(settings, entry);
    bool usable = entry->usable;
    if (usable)
        *credentials = entry->credentials;
    else
        *error = entry->error;
    pthread_mutex_unlock(&lock);
    return usable ? 0 : -1;
}

void credentials_distrust(const aws_settings *settings)
{
    lock_entry(settings)->next_fetch = 1;
    pthread_mutex_unlock(&lock);
}
