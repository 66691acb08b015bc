/* The network threads. Each drives a multi handle with its own connections. Further ones start
 * only under load, to share out TLS, digests and the changes of updates.
 *
 * They owe nothing to the worker pool, so a worker may wait for a request without deadlock. */
#include "common/pool.h"
#include "storage/kv/remote/remote.h"

#include <errno.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <string.h>

enum {
    MAX_LANES = 8,
    CALLS_BEFORE_NEXT_LANE = 16,
    KEPT_CONNECTIONS = 1024,
    WATCH_INTERVAL_MS = 250
};

typedef struct network_lane {
    pthread_t thread;
    CURLM *multi;
    pthread_mutex_t in_library; /* keeps a fork from copying libcurl's or OpenSSL's held locks */
    remote_call *arrivals;
    unsigned load;
} network_lane;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    network_lane lanes[MAX_LANES];
    unsigned lane_count;
    unsigned lane_limit;
    unsigned in_flight;
    remote_call *first_waiting;
    remote_call *last_waiting;
    bool initialized;
    bool stopping;
} network;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < network.lane_count; i++)
        pthread_mutex_lock(&network.lanes[i].in_library);
}

static void after_fork_in_parent(void)
{
    for (unsigned i = 0; i < network.lane_count; i++)
        pthread_mutex_unlock(&network.lanes[i].in_library);
    pthread_mutex_unlock(&lock);
}

/* The handles are dropped, not cleaned up: that would say goodbye on the parent's connections. */
static void after_fork_in_child(void)
{
    for (unsigned i = 0; i < network.lane_count; i++)
        pthread_mutex_unlock(&network.lanes[i].in_library);
    network.lane_count = network.in_flight = 0;
    network.first_waiting = NULL;
    network.stopping = false;
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void network_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

void network_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

uint64_t network_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

int network_initialize(error_report *error)
{
    unsigned threads = pool_threads();
    network_lock();
    network.lane_limit = threads < MAX_LANES ? threads : MAX_LANES;
    /* HDF5 closes files at exit, which would be after OpenSSL had cleaned itself up. */
    if (!network.initialized)
        network.initialized = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) &&
                              curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    bool ready = network.initialized;
    network_unlock();
    return ready ? 0 : error_set(error, ERROR_IO, "libcurl failed to start");
}

static void *run_lane(void *argument);

static int start_lane(void)
{
    network_lane *lane = &network.lanes[network.lane_count];
    *lane = (network_lane){.multi = curl_multi_init(), .in_library = PTHREAD_MUTEX_INITIALIZER};
    if (!lane->multi)
        return errno ? errno : ENOMEM;
    curl_multi_setopt(lane->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
    int code = pool_start_thread(&lane->thread, run_lane, lane);
    if (code == 0)
        network.lane_count++;
    else
        curl_multi_cleanup(lane->multi);
    return code;
}

/* The first lane with room, since its connections are the likeliest to be open. */
static network_lane *choose_lane(void)
{
    network_lane *lightest = network.lanes;
    for (unsigned i = 0; i < network.lane_count; i++) {
        if (network.lanes[i].load < CALLS_BEFORE_NEXT_LANE)
            return &network.lanes[i];
        if (network.lanes[i].load < lightest->load)
            lightest = &network.lanes[i];
    }
    if (network.lane_count < network.lane_limit && !network.stopping && start_lane() == 0)
        return &network.lanes[network.lane_count - 1];
    return lightest;
}

static void hand_out_calls(void)
{
    remote_call *call;
    while ((call = network.first_waiting) &&
           network.in_flight < call->store->base.settings.connections) {
        network_lane *lane = choose_lane();
        network.first_waiting = call->progress.next;
        call->progress.next = lane->arrivals;
        lane->arrivals = call;
        lane->load++;
        network.in_flight++;
        if (!call->progress.next)
            curl_multi_wakeup(lane->multi);
    }
}

void network_submit(remote_call *call)
{
    call->progress.due = network_now() + call->delay;
    network_lock();
    int code = network.lane_count == 0 ? start_lane() : 0;
    if (code == 0) {
        call->progress.outages_before = call->store->outages;
        *(network.first_waiting ? &network.last_waiting->progress.next : &network.first_waiting) =
            call;
        network.last_waiting = call;
        hand_out_calls();
    }
    network_unlock();
    if (code != 0)
        call_send(call, error_system(&call->error, code, "cannot start a network thread"));
}

static void retire(network_lane *lane, remote_call *call)
{
    network_lock();
    lane->load--;
    network.in_flight--;
    hand_out_calls();
    network_unlock();
    call_end(call);
}

static void defer(remote_call **pending, remote_call *call)
{
    call->progress.next = *pending;
    *pending = call;
}

static void end_attempt(network_lane *lane, remote_call **pending, remote_call *call,
                        CURLcode result)
{
    if (call_end_attempt(call, result))
        defer(pending, call);
    else
        retire(lane, call);
}

static void begin_due_calls(network_lane *lane, remote_call **pending)
{
    uint64_t now = network_now();
    remote_call *next = *pending;
    *pending = NULL;
    for (remote_call *call; (call = next);) {
        CURL *easy;
        next = call->progress.next;
        if (call->progress.due > now)
            defer(pending, call);
        else if (!(easy = call_begin_attempt(call)))
            retire(lane, call);
        else if (curl_multi_add_handle(lane->multi, easy) != CURLM_OK)
            end_attempt(lane, pending, call, CURLE_OUT_OF_MEMORY);
    }
}

/* Gives the number of transfers that are under way. */
static int move_bytes(network_lane *lane, remote_call **pending)
{
    int running = 0, unused;
    pthread_mutex_lock(&lane->in_library);
    curl_multi_perform(lane->multi, &running);
    pthread_mutex_unlock(&lane->in_library);

    for (const CURLMsg *message; (message = curl_multi_info_read(lane->multi, &unused));) {
        CURLcode result = message->data.result;
        char *call;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        curl_multi_remove_handle(lane->multi, message->easy_handle);
        end_attempt(lane, pending, (remote_call *)call, result);
    }
    return running;
}

static int time_to_wait(const remote_call *pending, int running)
{
    uint64_t now = network_now(), soonest = now + (running > 0 ? WATCH_INTERVAL_MS : INT_MAX);
    for (; pending; pending = pending->progress.next)
        soonest = pending->progress.due < soonest ? pending->progress.due : soonest;
    return soonest > now ? (int)(soonest - now) : 0;
}

/* False when it is time to stop. */
static bool take_arrivals(network_lane *lane, remote_call **pending)
{
    network_lock();
    for (remote_call *call; (call = lane->arrivals);) {
        lane->arrivals = call->progress.next;
        defer(pending, call);
    }
    bool goes_on = !network.stopping || lane->load > 0;
    network_unlock();
    return goes_on;
}

static void *run_lane(void *argument)
{
    network_lane *lane = argument;
    remote_call *pending = NULL;
    while (take_arrivals(lane, &pending)) {
        begin_due_calls(lane, &pending);
        int running = move_bytes(lane, &pending);
        curl_multi_poll(lane->multi, NULL, 0, time_to_wait(pending, running), NULL);
    }
    return NULL;
}

void remote_shutdown(void)
{
    network_lock();
    unsigned count = network.lane_count;
    network.stopping = true;
    for (unsigned i = 0; i < count; i++)
        curl_multi_wakeup(network.lanes[i].multi);
    network_unlock();

    for (unsigned i = 0; i < count; i++)
        pthread_join(network.lanes[i].thread, NULL);

    network_lock();
    for (unsigned i = 0; i < count; i++)
        curl_multi_cleanup(network.lanes[i].multi);
    if (network.initialized)
        curl_global_cleanup();
    network.lane_count = 0;
    network.initialized = network.stopping = false;
    network_unlock();
}
