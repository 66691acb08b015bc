#include "common/pool.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    MAX_WORKERS = 1024,
    MAX_DEFAULT_THREADS = 16
};

/* One call of pool_for_each. It lives on its caller's stack. */
typedef struct pool_batch {
    pool_task task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_bool failed;
    error_report *error;
    unsigned helpers;
    struct pool_batch *next;
} pool_batch;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived;
    pthread_cond_t helper_left;
    pool_batch *batches;
    pool_job *first_job;
    pool_job *last_job;
    unsigned threads;
    unsigned started;
    unsigned busy;
    bool stopping;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER,
          .work_arrived = PTHREAD_COND_INITIALIZER,
          .helper_left = PTHREAD_COND_INITIALIZER};

static pthread_t workers[MAX_WORKERS];

static void before_fork(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.lock);
}

static void forget_parent(void)
{
    pthread_cond_init(&pool.work_arrived, NULL);
    pthread_cond_init(&pool.helper_left, NULL);
    pool.batches = NULL;
    pool.first_job = pool.last_job = NULL;
    pool.started = pool.busy = 0;
    pool.stopping = false;
    unlock_pool();
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, unlock_pool, forget_parent);
}

static void lock_pool(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&pool.lock);
}

unsigned pool_usable_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return MAX_DEFAULT_THREADS; /* more cores than the set can hold */
    return (unsigned)CPU_COUNT(&cores);
}

static unsigned worker_limit(void)
{
    if (pool.threads == 0) {
        unsigned cores = pool_usable_cores();
        pool.threads = cores < MAX_DEFAULT_THREADS ? cores : MAX_DEFAULT_THREADS;
    }
    return pool.threads - 1;
}

void pool_set_threads(unsigned threads)
{
    lock_pool();
    pool.threads = threads < MAX_WORKERS ? threads : MAX_WORKERS;
    unlock_pool();
}

unsigned pool_threads(void)
{
    lock_pool();
    unsigned threads = worker_limit() + 1;
    unlock_pool();
    return threads;
}

static void run_batch(pool_batch *batch)
{
    error_report error;
    while (!atomic_load(&batch->failed)) {
        size_t index = atomic_fetch_add(&batch->next_index, 1);
        if (index >= batch->count)
            return;
        if (batch->task(batch->context, index, &error) < 0 &&
            !atomic_exchange(&batch->failed, true))
            *batch->error = error;
    }
}

/* These two are called with the lock held, and release it while they work. */
static bool help_with_batch(void)
{
    pool_batch *batch = pool.batches;
    while (batch &&
           (atomic_load(&batch->failed) || atomic_load(&batch->next_index) >= batch->count))
        batch = batch->next;
    if (!batch || pool.busy > worker_limit())
        return false;
    batch->helpers++;
    unlock_pool();
    run_batch(batch);
    lock_pool();
    if (--batch->helpers == 0)
        pthread_cond_broadcast(&pool.helper_left);
    return true;
}

static bool run_one_job(void)
{
    pool_job *job = pool.first_job;
    if (!job)
        return false;
    pool.first_job = job->next;
    unlock_pool();
    job->run(job);
    lock_pool();
    return true;
}

static void *work(void *unused)
{
    lock_pool();
    for (;;) {
        pool.busy++;
        bool worked = help_with_batch() || run_one_job();
        pool.busy--;
        if (worked)
            continue;
        if (pool.stopping)
            break;
        pthread_cond_wait(&pool.work_arrived, &pool.lock);
    }
    unlock_pool();
    return unused;
}

int pool_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return code;
}

/* False when no worker will come. */
static bool wake_workers(size_t wanted)
{
    unsigned limit = pool.stopping ? 0 : worker_limit();
    for (size_t woken = 0; woken < wanted && woken < limit; woken++) {
        if (pool.started - pool.busy > woken)
            pthread_cond_signal(&pool.work_arrived);
        else if (pool.started < limit && pool_start_thread(&workers[pool.started], work, NULL) == 0)
            pool.started++;
    }
    return limit > 0 && pool.started > 0;
}

int pool_for_each(size_t count, pool_task task, void *context, error_report *error)
{
    if (count <= 1)
        return count == 0 ? 0 : task(context, 0, error);

    pool_batch batch = {.task = task, .context = context, .count = count, .error = error};
    lock_pool();
    batch.next = pool.batches;
    pool.batches = &batch;
    wake_workers(count - 1);
    unlock_pool();

    run_batch(&batch);

    lock_pool();
    pool_batch **link = &pool.batches;
    while (*link != &batch)
        link = &(*link)->next;
    *link = batch.next;
    while (batch.helpers > 0)
        pthread_cond_wait(&pool.helper_left, &pool.lock);
    unlock_pool();
    return atomic_load(&batch.failed) ? -1 : 0;
}

void pool_submit(pool_job *job)
{
    lock_pool();
    bool queued = wake_workers(pool.first_job ? 2 : 1);
    if (queued) {
        job->next = NULL;
        *(pool.first_job ? &pool.last_job->next : &pool.first_job) = job;
        pool.last_job = job;
    }
    unlock_pool();
    if (!queued)
        job->run(job);
}

bool pool_help(void)
{
    lock_pool();
    bool worked = run_one_job();
    unlock_pool();
    return worked;
}

void pool_shutdown(void)
{
    lock_pool();
    unsigned started = pool.started;
    pool.stopping = true;
    pthread_cond_broadcast(&pool.work_arrived);
    unlock_pool();

    for (unsigned i = 0; i < started; i++)
        pthread_join(workers[i], NULL);

    lock_pool();
    pool.started = 0;
    pool.stopping = false;
    unlock_pool();
}
