#include "common/stats.h"
#include "storage/kv/log.h"
#include "storage/kv/remote/remote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* With the default timeout of 15 s, these end a call to a silent server within a minute. */
enum {
    DEFAULT_ATTEMPTS = 10,
    ATTEMPTS_WHILE_DOWN = 2,
    MAX_CORRECTIONS = 2,
    FIRST_BACKOFF_MS = 25,
    MAX_BACKOFF_MS = 4000,
    RETRY_PERIOD_MS = 12000,
    REST_AFTER_SILENCE_MS = 3000
};

remote_call *call_new(remote_store *store, const char *method, const char *key,
                      void (*done)(remote_call *), void *context, error_report *error)
{
    remote_call *call = malloc(sizeof *call);
    if (call)
        *call = (remote_call){store, method, key, .done = done, .context = context};
    else
        error_no_memory(error);
    return call;
}

int call_add_query(remote_call *call, const char *name, const char *value)
{
    if (buffer_printf(&call->query, &call->error, "%s%s=", call->query.size ? "&" : "", name) < 0)
        return -1;
    return url_escape(&call->query, value, false, &call->error);
}

void call_send(remote_call *call, int status)
{
    if (status < 0) {
        call->failed = true;
        call_end(call);
    } else {
        network_submit(call);
    }
}

void call_end(remote_call *call)
{
    call->done(call);
    buffer_free(&call->query);
    buffer_free(&call->reply);
    curl_slist_free_all(call->headers);
    free(call);
}

unsigned backoff(unsigned base, unsigned doublings, unsigned most)
{
    unsigned chance = 0;
    unsigned span = doublings < 16 && base << doublings < most ? base << doublings : most;
    (void)!getentropy(&chance, sizeof chance);
    return span - chance % (span / 2 + 1);
}

static void free_attempt(remote_call *call)
{
    call_attempt *attempt = call->progress.attempt;
    curl_easy_cleanup(attempt->easy);
    curl_slist_free_all(attempt->headers);
    buffer_free(&attempt->url);
    free(attempt);
    call->progress.attempt = NULL;
}

/* Calls that were queued behind one that ran out of retries share its fate, or a large batch
 * would take hours to fail. So do those that soon follow a long silence, such as the other steps of
 * a flush. */
static int look_at_store(remote_call *call)
{
    const remote_store *store = call->store;
    network_lock();
    bool doomed =
        store->is_down && !call->cleans_up &&
        (store->outages != call->progress.outages_before || network_now() < store->rest_until);
    if (doomed)
        call->error = store->outage;
    memcpy(call->progress.attempt->region, store->region, sizeof store->region);
    network_unlock();
    return doomed ? -1 : 0;
}

CURL *call_begin_attempt(remote_call *call)
{
    call->failed = true;
    call->status = 0;
    call->code[0] = '\0';
    call->reply.size = 0;
    call_attempt *attempt = call->progress.attempt = calloc(1, sizeof *attempt);
    if (!attempt) {
        error_no_memory(&call->error);
        return NULL;
    }
    attempt->started = attempt->last_moved = network_now();
    if (look_at_store(call) < 0 ||
        address_build(call->store, attempt->region, call->key, (const char *)call->query.data,
                      &attempt->url, &call->error) < 0 ||
        transfer_configure(call) < 0) {
        free_attempt(call);
        return NULL;
    }
    return attempt->easy;
}

static void record(const remote_call *call, bool retrying)
{
    const call_attempt *attempt = call->progress.attempt;
    const char *query = (const char *)call->query.data;
    stats_add(STATS_REQUESTS, 1);
    stats_add(STATS_RETRIES, retrying);
    stats_add(STATS_BYTES_READ, attempt->received);
    stats_add(STATS_BYTES_WRITTEN, attempt->sent);
    log_line("%s %s%s%s%s%s %ld received=%" PRIu64 " sent=%" PRIu64 " ms=%" PRIu64 "%s%s",
             call->method, call->store->base.location, call->key ? "/" : "",
             call->key ? call->key : "", query ? "?" : "", query ? query : "", call->status,
             attempt->received, attempt->sent, network_now() - attempt->started,
             retrying ? " retrying after: " : "", retrying ? call->error.message : "");
}

static bool may_retry(remote_call *call)
{
    remote_store *store = call->store;
    struct call_progress *progress = &call->progress;
    uint64_t now = network_now();
    if (++progress->attempts == 1)
        progress->first_failure = now;
    unsigned allowed = store->aws.max_attempts ? store->aws.max_attempts : DEFAULT_ATTEMPTS;
    bool out_of_time = !store->aws.max_attempts && now - progress->first_failure > RETRY_PERIOD_MS;
    bool was_slow = now - progress->attempt->started > RETRY_PERIOD_MS;

    network_lock();
    bool gives_up = progress->attempts >= allowed || out_of_time ||
                    (store->is_down && (was_slow || progress->attempts >= ATTEMPTS_WHILE_DOWN));
    if (gives_up) {
        error_prepend(&call->error, "gave up after %u attempt%s", progress->attempts,
                      progress->attempts == 1 ? "" : "s");
        store->outage = call->error;
        store->outages++;
        store->is_down = true;
        store->rest_until = was_slow ? now + REST_AFTER_SILENCE_MS : 0;
    }
    network_unlock();
    progress->due = now + backoff(FIRST_BACKOFF_MS, progress->attempts - 1, MAX_BACKOFF_MS);
    return !gives_up;
}

bool call_end_attempt(remote_call *call, CURLcode result)
{
    bool again = false;
    reply_verdict verdict = reply_judge(call, result);
    if (verdict == REPLY_RETRY) {
        again = may_retry(call);
    } else if (verdict == REPLY_CORRECTED) {
        again = call->progress.corrections++ < MAX_CORRECTIONS;
    } else if (call->status != 0) {
        network_lock();
        call->store->is_down = false;
        network_unlock();
    }
    record(call, again);
    free_attempt(call);
    return again;
}
