/* The network threads. Each drives a multi handle with its own connections. Further ones start
 * only under load, to share out TLS and digests, and all end when the last store closes.
 *
 * A network thread keeps a claim on file descriptors. When another thread runs out of them, it
 * lets its transfers end, closes its handle and yields. When it runs out itself, it makes do
 * with the connections that it has, or else waits to run one transfer alone. */
#include "common/runtime.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/http/internal.h"

#include <errno.h>
#include <limits.h>
#include <openssl/crypto.h>
#include <stdlib.h>

enum {
    MAX_THREADS = 8,
    CALLS_BEFORE_NEXT_THREAD = 16,
    KEPT_CONNECTIONS = 1024,
    WATCH_INTERVAL_MS = 250,
    /* A dropped connection is worth noticing soon, until TCP would have tried again by itself. */
    CLOSE_WATCH_INTERVAL_MS = 10,
    CLOSE_WATCH_MS = 1000
};

typedef struct network_thread {
    pthread_t handle;
    CURLM *multi;               /* NULL while the thread holds no descriptor */
    pthread_cond_t woken;       /* for that time */
    pthread_mutex_t in_library; /* keeps a fork from copying libcurl's or OpenSSL's held locks */
    http_call *arrivals;
    unsigned load;

    /* The thread's own. */
    http_call *pending;   /* between attempts */
    http_call *transfers; /* those that are running */
    unsigned running;
    uint64_t last_began;
    uint64_t last_watched;
    unsigned most_running; /* lowered when descriptors run out; 0 until the thread is alone */
    bool is_alone;
} network_thread;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    network_thread threads[MAX_THREADS];
    unsigned thread_count;
    bool initialized;
    bool stopping;
} network;

static void push(http_call **list, http_call *call)
{
    call->progress.next = *list;
    *list = call;
}

static void *run_thread(void *argument);

/* Gives 0 or an errno code. */
static int start_thread(void)
{
    network_thread *thread = &network.threads[network.thread_count];
    *thread = (network_thread){.woken = PTHREAD_COND_INITIALIZER,
                               .in_library = PTHREAD_MUTEX_INITIALIZER,
                               .most_running = UINT_MAX};
    int code = runtime_start_thread(&thread->handle, run_thread, thread);
    network.thread_count += code == 0;
    return code;
}

static void wake(network_thread *thread)
{
    if (thread->multi)
        curl_multi_wakeup(thread->multi);
    else
        pthread_cond_signal(&thread->woken);
}

/* The first thread with room, since its connections are the likeliest to be open. */
static network_thread *choose_thread(void)
{
    network_thread *lightest = network.threads;
    for (unsigned i = 0; i < network.thread_count; i++) {
        if (network.threads[i].load < CALLS_BEFORE_NEXT_THREAD)
            return &network.threads[i];
        if (network.threads[i].load < lightest->load)
            lightest = &network.threads[i];
    }
    if (network.thread_count < MAX_THREADS && network.thread_count < runtime_threads() &&
        !network.stopping && start_thread() == 0)
        return &network.threads[network.thread_count - 1];
    return lightest;
}

static void deliver(http_call *call)
{
    network_thread *thread = call->progress.thread;
    if (!thread->arrivals)
        wake(thread);
    push(&thread->arrivals, call);
}

static void hand_out_calls(http_store *store)
{
    struct call_queue *queue = &store->queue;
    http_call *call;
    while ((call = queue->first_waiting) && queue->in_flight < crowding_window(store)) {
        queue->first_waiting = call->progress.next;
        queue->in_flight++;
        call->progress.thread = choose_thread();
        call->progress.thread->load++;
        deliver(call);
    }
}

static int submit(http_call *built)
{
    http_call *call = malloc(sizeof *call);
    if (!call)
        return error_no_memory(&built->error);
    *call = *built;
    struct call_queue *queue = &call->store->queue;
    attempt_schedule(call);
    pthread_mutex_lock(&lock);
    if (queue->generation != runtime_generation())
        *queue = (struct call_queue){.generation = runtime_generation()};
    int code = network.thread_count == 0 ? start_thread() : 0;
    if (code == 0) {
        *(queue->first_waiting ? &queue->last_waiting->progress.next : &queue->first_waiting) =
            call;
        queue->last_waiting = call;
        hand_out_calls(call->store);
    }
    pthread_mutex_unlock(&lock);
    if (code == 0)
        return 0;
    free(call);
    return error_system(&built->error, code, "cannot start a network thread");
}

void call_send(http_call *call, int status)
{
    call->failed = true;
    if (status < 0 || submit(call) < 0)
        attempt_no_more(call);
}

static void retire(http_call *call)
{
    pthread_mutex_lock(&lock);
    call->progress.thread->load--;
    call->store->queue.in_flight--;
    hand_out_calls(call->store);
    pthread_mutex_unlock(&lock);
    attempt_no_more(call);
    free(call);
}

static void renew_credentials(executor_job *job)
{
    http_call *call = CONTAINER_OF(job, http_call, progress.renewal);
    if (call->store->provider->renew(call->store, &call->error) < 0) {
        retire(call);
        return;
    }
    call->has_renewed = true;
    pthread_mutex_lock(&lock);
    deliver(call);
    pthread_mutex_unlock(&lock);
}

/* The call gives up its place, and is the first to get another, on the thread that is the likeliest
 * to have a connection. */
static void requeue(http_call *call)
{
    struct call_queue *queue = &call->store->queue;
    pthread_mutex_lock(&lock);
    call->progress.thread->load--;
    queue->in_flight--;
    if (!queue->first_waiting)
        queue->last_waiting = call;
    push(&queue->first_waiting, call);
    hand_out_calls(call->store);
    pthread_mutex_unlock(&lock);
}

static void take_reply(http_call *call, CURLcode result)
{
    http_outcome outcome = reply_classify(call, result);
    pthread_mutex_lock(&lock);
    bool is_one_too_many = crowding_adapt(call, outcome);
    pthread_mutex_unlock(&lock);
    if (attempt_end(call, outcome, is_one_too_many))
        requeue(call);
    else
        retire(call);
}

static void end_transfer(network_thread *thread, http_call *call, CURLcode result)
{
    http_call **link = &thread->transfers;
    while (*link != call)
        link = &(*link)->progress.next;
    *link = call->progress.next;
    thread->running--;
    if (!reply_lacked_descriptors(call, result)) {
        thread->most_running += thread->most_running < UINT_MAX;
        take_reply(call, result);
        return;
    }
    attempt_discard(call);
    if (thread->is_alone) {
        retire(call);
    } else {
        thread->most_running = thread->running;
        push(&thread->pending, call);
    }
}

static void begin_transfer(network_thread *thread, http_call *call)
{
    http_readiness readiness = attempt_begin(call);
    if (readiness == HTTP_NEEDS_RENEWAL) {
        call->progress.renewal = (executor_job){.run = renew_credentials};
        executor_detach(&call->progress.renewal);
        return;
    }
    if (readiness == HTTP_FAILED) {
        retire(call);
        return;
    }
    push(&thread->transfers, call);
    thread->running++;
    thread->last_began = call->attempt->started;
    if (curl_multi_add_handle(thread->multi, call->attempt->easy) != CURLM_OK)
        end_transfer(thread, call, CURLE_OUT_OF_MEMORY);
}

static bool has_room(const network_thread *thread)
{
    return thread->running < thread->most_running &&
           (thread->is_alone || !descriptors_are_awaited());
}

static void begin_due_calls(network_thread *thread)
{
    uint64_t now = http_now();
    http_call *next = thread->pending;
    thread->pending = NULL;
    for (http_call *call; (call = next);) {
        next = call->progress.next;
        if ((call->progress.due <= now || transfer_is_interrupted(call)) && has_room(thread))
            begin_transfer(thread, call);
        else
            push(&thread->pending, call);
    }
}

static void move_bytes(network_thread *thread)
{
    int count;
    pthread_mutex_lock(&thread->in_library);
    curl_multi_perform(thread->multi, &count);
    pthread_mutex_unlock(&thread->in_library);

    for (const CURLMsg *message; (message = curl_multi_info_read(thread->multi, &count));) {
        CURLcode result = message->data.result;
        char *call;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &call);
        curl_multi_remove_handle(thread->multi, message->easy_handle);
        end_transfer(thread, (http_call *)call, result);
    }
}

/* libcurl may call no progress function while it connects. */
static void watch_transfers(network_thread *thread)
{
    uint64_t now = http_now();
    if (now < thread->last_watched + CLOSE_WATCH_INTERVAL_MS)
        return;
    thread->last_watched = now;
    for (http_call *call, *next = thread->transfers; (call = next);) {
        next = call->progress.next;
        if (!transfer_is_given_up(call))
            continue;
        pthread_mutex_lock(&thread->in_library);
        curl_multi_remove_handle(thread->multi, call->attempt->easy);
        pthread_mutex_unlock(&thread->in_library);
        end_transfer(thread, call, CURLE_ABORTED_BY_CALLBACK);
    }
}

static void close_multi(network_thread *thread)
{
    pthread_mutex_lock(&lock);
    CURLM *multi = thread->multi;
    thread->multi = NULL;
    pthread_mutex_unlock(&lock);
    pthread_mutex_lock(&thread->in_library);
    curl_multi_cleanup(multi);
    pthread_mutex_unlock(&thread->in_library);
}

/* After a failure, the thread is to wait until it is alone, or else its calls have failed. */
static void open_multi(network_thread *thread)
{
    pthread_mutex_lock(&lock);
    thread->multi = curl_multi_init();
    /* The waking stands for any that was missed. Without descriptors, some versions of libcurl give
     * a handle that cannot be woken. */
    bool works = thread->multi && curl_multi_wakeup(thread->multi) == CURLM_OK;
    pthread_mutex_unlock(&lock);
    if (works) {
        curl_multi_setopt(thread->multi, CURLMOPT_MAXCONNECTS, (long)KEPT_CONNECTIONS);
        return;
    }
    close_multi(thread);
    if (!thread->is_alone) {
        thread->most_running = 0;
        return;
    }
    int code = descriptors_are_short() ? EMFILE : ENOMEM;
    for (http_call *call; (call = thread->pending);) {
        thread->pending = call->progress.next;
        error_format_system(&call->error, code, "libcurl failed to start");
        retire(call);
    }
}

/* For when no transfer is running. */
static void share_descriptors(network_thread *thread)
{
    if (thread->is_alone) {
        thread->is_alone = false;
        descriptors_admit_others();
    }
    if (thread->most_running == 0) {
        close_multi(thread);
        descriptors_wait_until_alone();
        thread->is_alone = true;
        thread->most_running = 1;
    } else if (descriptors_are_awaited()) {
        close_multi(thread);
        descriptors_yield();
    }
}

static int time_to_wait(const network_thread *thread)
{
    if (thread->running == 0 && (thread->is_alone || !has_room(thread)))
        return 0;
    uint64_t now = http_now();
    bool is_connecting = thread->running > 0 && now < thread->last_began + CLOSE_WATCH_MS;
    uint64_t soonest = now + (is_connecting                            ? CLOSE_WATCH_INTERVAL_MS
                              : thread->running > 0 || thread->pending ? WATCH_INTERVAL_MS
                                                                       : INT_MAX);
    const http_call *call = has_room(thread) ? thread->pending : NULL;
    for (; call; call = call->progress.next)
        soonest = call->progress.due < soonest ? call->progress.due : soonest;
    return soonest > now ? (int)(soonest - now) : 0;
}

/* False when it is time to stop. */
static bool take_arrivals(network_thread *thread)
{
    pthread_mutex_lock(&lock);
    while (!thread->multi && !thread->arrivals && !thread->pending && !thread->is_alone &&
           !descriptors_are_awaited() && !network.stopping)
        pthread_cond_wait(&thread->woken, &lock);
    for (http_call *call; (call = thread->arrivals);) {
        thread->arrivals = call->progress.next;
        push(&thread->pending, call);
    }
    bool goes_on = !network.stopping || thread->load > 0;
    pthread_mutex_unlock(&lock);
    return goes_on;
}

static void *run_thread(void *argument)
{
    network_thread *thread = argument;
    descriptors_claim();
    while (take_arrivals(thread)) {
        if (thread->running == 0)
            share_descriptors(thread);
        if (!thread->multi && thread->pending && has_room(thread))
            open_multi(thread);
        if (!thread->multi)
            continue;
        begin_due_calls(thread);
        move_bytes(thread);
        watch_transfers(thread);
        curl_multi_poll(thread->multi, NULL, 0, time_to_wait(thread), NULL);
    }
    close_multi(thread);
    descriptors_release();
    return NULL;
}

static void wake_threads(void)
{
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < network.thread_count; i++)
        wake(&network.threads[i]);
    pthread_mutex_unlock(&lock);
}

int network_initialize(error_report *error)
{
    descriptors_set_alert(wake_threads);
    pthread_mutex_lock(&lock);
    /* HDF5 closes files at exit, which would be after OpenSSL had cleaned itself up. */
    if (!network.initialized)
        network.initialized = OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL) &&
                              curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
    bool ready = network.initialized;
    pthread_mutex_unlock(&lock);
    return ready ? 0 : error_set(error, ERROR_IO, "libcurl failed to start");
}

static void stop_threads(void)
{
    pthread_mutex_lock(&lock);
    unsigned count = network.thread_count;
    network.stopping = true;
    pthread_mutex_unlock(&lock);

    wake_threads();
    for (unsigned i = 0; i < count; i++)
        pthread_join(network.threads[i].handle, NULL);

    pthread_mutex_lock(&lock);
    network.thread_count = 0;
    network.stopping = false;
    pthread_mutex_unlock(&lock);
}

static void end_libcurl(void)
{
    if (network.initialized)
        curl_global_cleanup();
    network.initialized = false;
}

static void pause_threads(void)
{
    for (unsigned i = 0; i < network.thread_count; i++)
        pthread_mutex_lock(&network.threads[i].in_library);
}

static void resume_threads(void)
{
    for (unsigned i = 0; i < network.thread_count; i++)
        pthread_mutex_unlock(&network.threads[i].in_library);
}

/* The handles are dropped, not cleaned up: that would say goodbye on the parent's connections. */
static void forget_parent(void)
{
    resume_threads();
    network.thread_count = 0;
    network.stopping = false;
}

RUNTIME_PART(.level = RUNTIME_NETWORK, .lock = &lock, .before_fork = pause_threads,
             .in_parent = resume_threads, .in_child = forget_parent, .idle = stop_threads,
             .shutdown = end_libcurl)
