#include "storage/gather/crew.h"

#include "common/pool.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    JOB_OVERHEAD = 32 << 10,  /* a request, as bytes copied in the same time */
    WORTH_WAKING = 256 << 10, /* less is done sooner than a worker wakes */
    SMALL_JOB = 16 << 10,     /* those in the background share one waking */
    SMALL_JOBS_AT_ONCE = 8,
    WINDOW_JOBS = 512,
    WINDOW_BYTES = 48 << 20,
    WINDOW_LIMIT = 1 << 30,
};

typedef struct job_queue {
    crew_job *first;
    crew_job *last;
} job_queue;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_once_t fork_handlers = PTHREAD_ONCE_INIT;
static bool forked;

static struct crew_state {
    job_queue awaited;
    job_queue background;
    job_queue done;
    size_t awaited_bytes;
    unsigned small_jobs;
    unsigned runners;
    bool caller_waits;
} crew;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void after_fork_in_child(void)
{
    crew = (struct crew_state){0};
    forked = true;
    pthread_cond_init(&changed, NULL);
    pthread_mutex_unlock(&lock);
}

static void watch_for_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

bool crew_notice_fork(void)
{
    pthread_once(&fork_handlers, watch_for_forks);
    bool result = forked;
    if (result)
        forked = false;
    return result;
}

static void push(job_queue *queue, crew_job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static crew_job *pop(job_queue *queue)
{
    crew_job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

static crew_job *next_to_run(void)
{
    crew_job *job = pop(&crew.awaited);
    if (!job)
        return pop(&crew.background);
    crew.awaited_bytes -= job->bytes + JOB_OVERHEAD;
    return job;
}

static void run_jobs(pool_job *runner)
{
    free(runner);
    pthread_mutex_lock(&lock);
    for (crew_job *job = next_to_run(); job; job = next_to_run()) {
        pthread_mutex_unlock(&lock);
        job->run(job);
        pthread_mutex_lock(&lock);
    }
    crew.runners--;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

void crew_queue(crew_job *job)
{
    unsigned workers = pool_threads() - 1;
    pthread_mutex_lock(&lock);
    bool wanted = false;
    if (job->awaited) {
        crew.awaited_bytes += job->bytes + JOB_OVERHEAD;
        wanted = crew.awaited.first && crew.awaited_bytes >= WORTH_WAKING;
    } else {
        wanted = job->bytes >= SMALL_JOB || ++crew.small_jobs % SMALL_JOBS_AT_ONCE == 0;
    }
    push(job->awaited ? &crew.awaited : &crew.background, job);
    /* Without a runner the job waits for the caller. */
    pool_job *runner = wanted && crew.runners < workers ? malloc(sizeof *runner) : NULL;
    crew.runners += runner != NULL;
    if (crew.caller_waits)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    if (runner) {
        *runner = (pool_job){.run = run_jobs};
        pool_submit(runner);
    }
}

void crew_done(crew_job *job)
{
    pthread_mutex_lock(&lock);
    push(&crew.done, job);
    if (crew.caller_waits)
        pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
}

static bool is_idle(void)
{
    return !crew.done.first && !crew.awaited.first && !crew.background.first;
}

void crew_step(void)
{
    pthread_mutex_lock(&lock);
    if (is_idle()) {
        pthread_mutex_unlock(&lock);
        if (pool_help())
            return;
        pthread_mutex_lock(&lock);
    }
    crew.caller_waits = true;
    while (is_idle())
        pthread_cond_wait(&changed, &lock);
    crew.caller_waits = false;
    crew_job *done = pop(&crew.done);
    crew_job *job = done ? NULL : next_to_run();
    pthread_mutex_unlock(&lock);
    if (done)
        done->finish(done);
    else if (job)
        job->run(job);
}

void crew_reap(void)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        crew_job *done = pop(&crew.done);
        pthread_mutex_unlock(&lock);
        if (!done)
            return;
        done->finish(done);
    }
}

void crew_shutdown(void)
{
    pthread_mutex_lock(&lock);
    while (crew.runners > 0)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

bool crew_window_is_full(const crew_window *window)
{
    if (window->bytes < WINDOW_BYTES)
        return window->jobs >= WINDOW_JOBS;
    /* Large chunks must still keep every thread busy. */
    return window->bytes >= WINDOW_LIMIT || window->jobs >= 2 * pool_threads();
}
