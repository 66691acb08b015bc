/* A call's attempts: when to try again, and when to take the server for down. */
#include "common/runtime.h"
#include "common/stats.h"
#include "storage/kv/http/internal.h"
#include "storage/kv/log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* With the default timeout of 15 s, these end a call to a silent server within a minute. */
enum {
    DEFAULT_ATTEMPTS = 10,
    ATTEMPTS_WHILE_DOWN = 2,
    MAX_CORRECTIONS = 4,
    MAX_REDIRECTS = 12,
    FIRST_BACKOFF_MS = 25,
    MAX_BACKOFF_MS = 4000,
    RETRY_PERIOD_MS = 12000,
    /* For a server that says when to come back. */
    LONGEST_ASKED_PAUSE_S = 20,
    ASKED_RETRY_PERIOD_MS = 35000,
    REST_AFTER_SILENCE_MS = 3000
};

/* Guards every store's `health`. */
static pthread_mutex_t health_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &health_lock)

void attempt_schedule(http_call *call)
{
    call->progress.due = http_now() + call->delay;
    call->progress.ignores_encoding = call->store->mislabels;
    pthread_mutex_lock(&health_lock);
    call->progress.outages_before = call->store->health.outages;
    pthread_mutex_unlock(&health_lock);
}

static void forget_redirects(http_call *call)
{
    free(call->redirect);
    curl_slist_free_all(call->cookies);
    call->redirect = NULL;
    call->cookies = NULL;
    call->progress.redirects = 0;
}

void attempt_no_more(http_call *call)
{
    forget_redirects(call);
    call->done(call);
    buffer_free(&call->query);
    buffer_free(&call->reply);
    curl_slist_free_all(call->headers);
}

unsigned http_backoff(unsigned base, unsigned doublings, unsigned most)
{
    unsigned chance = 0;
    unsigned span = doublings < 16 && base << doublings < most ? base << doublings : most;
    (void)!getentropy(&chance, sizeof chance);
    return span - chance % (span / 2 + 1);
}

void attempt_discard(http_call *call)
{
    http_attempt *attempt = call->attempt;
    curl_easy_cleanup(attempt->easy);
    curl_slist_free_all(attempt->headers);
    buffer_free(&attempt->url);
    free(attempt);
    call->attempt = NULL;
}

/* Calls that were queued behind one that ran out of retries share its fate, or a large batch
 * would take hours to fail. So do those that soon follow a long silence, such as the other steps of
 * a flush. */
static int check_health(http_call *call)
{
    const struct server_health *health = &call->store->health;
    pthread_mutex_lock(&health_lock);
    bool is_hopeless =
        health->is_down && !call->cleans_up &&
        (health->outages != call->progress.outages_before || http_now() < health->rest_until);
    if (is_hopeless)
        call->error = health->outage;
    pthread_mutex_unlock(&health_lock);
    return is_hopeless ? -1 : 0;
}

http_readiness attempt_begin(http_call *call)
{
    call->status = 0;
    call->refusal = REFUSED_OTHERWISE;
    call->missed_suffix = false;
    call->reply.size = 0;
    if (transfer_is_interrupted(call) || check_health(call) < 0)
        return HTTP_FAILED;
    if (!(call->attempt = calloc(1, sizeof *call->attempt)))
        return error_no_memory(&call->error);
    call->attempt->started = call->attempt->last_moved = http_now();
    http_readiness readiness = transfer_configure(call);
    call->has_renewed = false;
    if (readiness != HTTP_READY)
        attempt_discard(call);
    return readiness;
}

static void record(const http_call *call, bool retrying)
{
    const http_attempt *attempt = call->attempt;
    const char *query = (const char *)call->query.data;
    stats_add(STATS_REQUESTS, 1);
    stats_add(STATS_RETRIES, retrying);
    stats_add(STATS_BYTES_READ, attempt->received);
    stats_add(STATS_BYTES_WRITTEN, attempt->sent);
    log_line("%s %s%s%s%s%s %ld received=%" PRIu64 " sent=%" PRIu64 " ms=%" PRIu64 "%s%s",
             call->method, call->store->base.location, call->key && *call->key ? "/" : "",
             call->key ? call->key : "", query ? "?" : "", query ? query : "", call->status,
             attempt->received, attempt->sent, http_now() - attempt->started,
             retrying ? " retrying after: " : "", retrying ? call->error.message : "");
}

/* In milliseconds, by Retry-After. */
static unsigned asked_pause(const http_call *call)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(call->attempt->easy, CURLINFO_RETRY_AFTER, &seconds);
    return (unsigned)MAX(0, MIN(seconds, LONGEST_ASKED_PAUSE_S)) * 1000;
}

static bool may_retry(http_call *call, bool was_one_too_many)
{
    http_store *store = call->store;
    struct server_health *health = &store->health;
    struct call_progress *progress = &call->progress;
    uint64_t now = http_now();
    unsigned asked = asked_pause(call);
    bool was_slow = now - call->attempt->started > RETRY_PERIOD_MS;
    /* The fault was ours. This cannot go on for ever, since the window narrows to one call. */
    if (was_one_too_many && !was_slow && !store->settings->max_attempts) {
        progress->attempts = 0;
        progress->due = now + asked;
        return true;
    }
    if (++progress->attempts == 1)
        progress->first_failure = now;
    unsigned allowed =
        store->settings->max_attempts ? store->settings->max_attempts : DEFAULT_ATTEMPTS;
    bool out_of_time =
        !store->settings->max_attempts &&
        now - progress->first_failure > (asked ? ASKED_RETRY_PERIOD_MS : RETRY_PERIOD_MS);

    pthread_mutex_lock(&health_lock);
    bool gives_up = progress->attempts >= allowed || out_of_time ||
                    (health->is_down && (was_slow || progress->attempts >= ATTEMPTS_WHILE_DOWN));
    if (gives_up) {
        error_prepend(&call->error, "gave up after %u attempt%s", progress->attempts,
                      progress->attempts == 1 ? "" : "s");
        error_advise(&call->error, call->status
                                       ? "try again later, or raise AWS_MAX_ATTEMPTS"
                                       : "check the address, the network and any proxy; "
                                         "VOL_ZARR_TIMEOUT and AWS_MAX_ATTEMPTS allow more time");
        health->outage = call->error;
        health->outages++;
        health->is_down = true;
        health->rest_until = was_slow ? now + REST_AFTER_SILENCE_MS : 0;
    }
    pthread_mutex_unlock(&health_lock);
    unsigned backoff = http_backoff(FIRST_BACKOFF_MS, progress->attempts - 1, MAX_BACKOFF_MS);
    progress->due = now + MAX(backoff, asked);
    return !gives_up;
}

static bool may_follow(http_call *call)
{
    char origin[ORIGIN_SIZE];
    if (call->progress.redirects++ < MAX_REDIRECTS)
        return true;
    error_format(&call->error, ERROR_IO,
                 "%s still redirects after %d redirects (if it leads to a login, that has failed: "
                 "check ~/.netrc, and that the account may use this site)",
                 call_origin(call, origin), MAX_REDIRECTS);
    return false;
}

bool attempt_end(http_call *call, http_outcome outcome, bool was_one_too_many)
{
    bool again = false, was_dropped = call->attempt->was_dropped;
    if (was_dropped) {
        again = true;
        call->progress.drops++;
    } else if (outcome == HTTP_RETRY) {
        again = may_retry(call, was_one_too_many);
    } else if (outcome == HTTP_CORRECTED) {
        again = call->progress.corrections++ < MAX_CORRECTIONS;
    } else if (outcome == HTTP_REDIRECTED) {
        again = may_follow(call);
    } else if (call->status != 0) {
        pthread_mutex_lock(&health_lock);
        call->store->health.is_down = false;
        pthread_mutex_unlock(&health_lock);
    }
    if (!was_dropped || call->attempt->is_connected)
        record(call, again && outcome != HTTP_REDIRECTED);
    /* A login's links may serve only once. */
    if (outcome != HTTP_REDIRECTED && call->attempt->is_connected)
        forget_redirects(call);
    attempt_discard(call);
    return again;
}
