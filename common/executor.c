#include "common/executor.h"

#include "common/interrupt.h"
#include "common/runtime.h"

#include <stdatomic.h>

enum {
    MOST_WORKERS = 1023,
    JOB_OVERHEAD = 32 << 10,  /* the cost of making one request */
    WORTH_WAKING = 256 << 10, /* awaited jobs that cost less are done before a worker has woken */
    WORTH_STARTING = 2 << 20, /* copies that cost less do not repay starting the first worker */
    SMALL_JOB = 16 << 10,     /* background jobs that cost less wake a worker only in batches */
    SMALL_JOBS_AT_ONCE = 8,
};

/* Guards this state and every group. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_arrived = PTHREAD_COND_INITIALIZER;  /* for workers */
static pthread_cond_t group_changed = PTHREAD_COND_INITIALIZER; /* for threads that wait */
static pthread_t workers[MOST_WORKERS];

static struct executor_state {
    executor_group *ready; /* those with queued jobs, newest first, so inner loops end soonest */
    executor_queue detached;
    executor_queue deferred;
    pthread_t blocking_worker; /* not yet joined, if the next is set */
    bool has_blocking_worker;
    unsigned started;
    unsigned awake;
    unsigned wakings;    /* counted in `awake`, and not yet taken by a worker */
    size_t copied_alone; /* the cost of the copies queued while no worker was started */
    bool stopping;
    bool has_watcher; /* a thread sleeps in interrupt_sleep, and not on `group_changed` */
} executor;

static void wake_sleepers(void)
{
    pthread_cond_broadcast(&group_changed);
    if (executor.has_watcher)
        interrupt_wake();
    executor.has_watcher = false;
}

static void push(executor_queue *queue, executor_job *job)
{
    job->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = job;
    queue->last = job;
}

static executor_job *pop(executor_queue *queue)
{
    executor_job *job = queue->first;
    if (job && job->repeats > 0)
        job->repeats--;
    else if (job)
        queue->first = job->next;
    return job;
}

static bool has_queued(const executor_group *group)
{
    return group->awaited.first || group->background.first;
}

static executor_job *take_queued(executor_group *group)
{
    if (!group || !has_queued(group))
        return NULL;
    executor_job *job = pop(group->awaited.first ? &group->awaited : &group->background);
    if (job->awaited)
        group->awaited_bytes -= job->bytes + JOB_OVERHEAD;
    if (!has_queued(group)) {
        executor_group **link = &executor.ready;
        while (*link != group)
            link = &(*link)->next;
        *link = group->next;
    }
    return job;
}

static bool run_job(executor_job *job)
{
    if (!job)
        return false;
    pthread_mutex_unlock(&lock);
    job->run(job);
    pthread_mutex_lock(&lock);
    return true;
}

/* Runs a detached job or one of the group's. False when none is queued. */
static bool run_one(executor_group *group)
{
    return run_job(executor.detached.first ? pop(&executor.detached) : take_queued(group));
}

static bool run_deferred(void)
{
    return run_job(pop(&executor.deferred));
}

static unsigned worker_limit(void)
{
    unsigned limit = runtime_threads() - 1;
    return limit < MOST_WORKERS ? limit : MOST_WORKERS;
}

static void *work(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        /* A worker beyond the limit leaves the groups' jobs to the threads that wait for them. */
        while (run_one(executor.awake <= worker_limit() ? executor.ready : NULL))
            continue;
        executor.awake--;
        while (executor.wakings == 0 && !executor.stopping)
            pthread_cond_wait(&work_arrived, &lock);
        if (executor.wakings == 0)
            break;
        executor.wakings--;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static void wake_worker(void)
{
    if (executor.stopping || executor.awake >= worker_limit())
        return;
    if (executor.awake < executor.started) {
        executor.awake++;
        executor.wakings++;
        pthread_cond_signal(&work_arrived);
    } else if (runtime_start_thread(&workers[executor.started], work, NULL) == 0) {
        executor.awake++;
        executor.started++;
    }
}

static bool deserves_worker(executor_group *group, const executor_job *job)
{
    if (job->bytes == 0)
        return true;
    if (job->is_copy && executor.started == 0 &&
        (executor.copied_alone += job->bytes + JOB_OVERHEAD) < WORTH_STARTING)
        return false;
    /* The owner is about to take the first awaited job itself. */
    if (job->awaited)
        return group->awaited.first && group->awaited_bytes >= WORTH_WAKING;
    return job->bytes >= SMALL_JOB || ++group->small_jobs % SMALL_JOBS_AT_ONCE == 0;
}

static void enqueue(executor_job *job)
{
    executor_group *group = job->group;
    if (!has_queued(group)) {
        group->next = executor.ready;
        executor.ready = group;
    }
    if (job->awaited)
        group->awaited_bytes += job->bytes + JOB_OVERHEAD;
    if (deserves_worker(group, job))
        for (unsigned i = 0; i <= job->repeats; i++)
            wake_worker();
    push(job->awaited ? &group->awaited : &group->background, job);
    if (group->has_sleeper)
        wake_sleepers();
}

/* Takes the lock, and empties a group that was inherited from a parent process. */
static void lock_group(executor_group *group)
{
    pthread_mutex_lock(&lock);
    if (group->generation != runtime_generation())
        *group = (executor_group){.generation = runtime_generation()};
}

/* The job is run once, and then `repeats` more times, perhaps at the same time. */
static void submit(executor_group *group, executor_job *job, unsigned repeats)
{
    job->group = group;
    job->repeats = repeats;
    lock_group(group);
    group->unfinished += 1 + repeats;
    enqueue(job);
    pthread_mutex_unlock(&lock);
}

void executor_submit(executor_group *group, executor_job *job)
{
    submit(group, job, 0);
}

void executor_add(executor_group *group, executor_job *job)
{
    job->group = group;
    job->repeats = 0;
    lock_group(group);
    group->unfinished++;
    pthread_mutex_unlock(&lock);
}

void executor_resume(executor_job *job)
{
    pthread_mutex_lock(&lock);
    enqueue(job);
    pthread_mutex_unlock(&lock);
}

void executor_end(executor_job *job)
{
    executor_group *group = job->group;
    pthread_mutex_lock(&lock);
    if (job->finish)
        push(&group->ended, job);
    else
        group->unfinished--;
    if (group->has_sleeper && (job->finish || group->unfinished <= group->wake_at))
        wake_sleepers();
    pthread_mutex_unlock(&lock);
}

void executor_detach(executor_job *job)
{
    job->repeats = 0;
    pthread_mutex_lock(&lock);
    wake_worker();
    push(&executor.detached, job);
    wake_sleepers(); /* every worker may be waiting for a group */
    pthread_mutex_unlock(&lock);
}

void executor_defer(executor_job *job)
{
    job->repeats = 0;
    pthread_mutex_lock(&lock);
    push(&executor.deferred, job);
    wake_sleepers();
    pthread_mutex_unlock(&lock);
}

static void *run_blocking(void *argument)
{
    executor_job *job = argument;
    job->run(job);
    return NULL;
}

static void join_blocking_worker(void)
{
    pthread_mutex_lock(&lock);
    pthread_t worker = executor.blocking_worker;
    bool has_worker = executor.has_blocking_worker;
    executor.has_blocking_worker = false;
    pthread_mutex_unlock(&lock);
    if (has_worker)
        pthread_join(worker, NULL);
}

bool executor_detach_blocking(executor_job *job)
{
    join_blocking_worker();
    pthread_mutex_lock(&lock);
    bool has_started = !executor.has_blocking_worker &&
                       runtime_start_thread(&executor.blocking_worker, run_blocking, job) == 0;
    executor.has_blocking_worker |= has_started;
    pthread_mutex_unlock(&lock);
    return has_started;
}

static bool finish_one(executor_group *group)
{
    executor_job *job = pop(&group->ended);
    if (!job)
        return false;
    group->unfinished--;
    pthread_mutex_unlock(&lock);
    job->finish(job);
    pthread_mutex_lock(&lock);
    return true;
}

static void sleep_until_changed(void)
{
    if (!interrupt_is_watched()) {
        pthread_cond_wait(&group_changed, &lock);
        return;
    }
    executor.has_watcher = true;
    pthread_mutex_unlock(&lock);
    interrupt_sleep();
    interrupt_poll();
    pthread_mutex_lock(&lock);
    executor.has_watcher = false;
}

/* Finishes or runs one job, unless at most `unfinished` are left before it can. */
static void advance(executor_group *group, size_t unfinished)
{
    while (group->unfinished > unfinished && !finish_one(group) && !run_one(group) &&
           !run_deferred()) {
        group->has_sleeper = true;
        group->wake_at = unfinished;
        sleep_until_changed();
        group->has_sleeper = false;
    }
}

void executor_wait(executor_group *group, size_t unfinished)
{
    lock_group(group);
    while (group->unfinished > unfinished)
        advance(group, unfinished);
    pthread_mutex_unlock(&lock);
}

void executor_step(executor_group *group)
{
    if (interrupt_is_watched())
        interrupt_poll(); /* a thread that always finds a job never sleeps */
    lock_group(group);
    if (group->unfinished > 0)
        advance(group, group->unfinished - 1);
    pthread_mutex_unlock(&lock);
}

void executor_poll(executor_group *group)
{
    lock_group(group);
    while (finish_one(group) || run_deferred() || (executor.awake == 0 && run_one(NULL)))
        continue;
    pthread_mutex_unlock(&lock);
}

/* One call of executor_for_each. Its job is run once by each worker that helps. */
typedef struct parallel_loop {
    executor_job job;
    executor_task task;
    void *context;
    size_t count;
    atomic_size_t next_index;
    atomic_bool failed;
    error_report *error;
} parallel_loop;

static void run_tasks(parallel_loop *loop)
{
    error_report error;
    for (size_t index; !loop->failed && (index = loop->next_index++) < loop->count;)
        if (loop->task(loop->context, index, &error) < 0 && !atomic_exchange(&loop->failed, true))
            *loop->error = error;
}

static void help_with_loop(executor_job *job)
{
    run_tasks(CONTAINER_OF(job, parallel_loop, job));
    executor_end(job);
}

int executor_for_each(size_t count, executor_task task, void *context, error_report *error)
{
    if (count <= 1)
        return count == 0 ? 0 : task(context, 0, error);
    parallel_loop loop = {{.run = help_with_loop}, task, context, count, .error = error};
    executor_group group = {0};
    unsigned helpers = worker_limit();
    if (helpers > 0)
        submit(&group, &loop.job, (count - 1 < helpers ? (unsigned)count - 1 : helpers) - 1);
    run_tasks(&loop);
    executor_wait(&group, 0);
    return loop.failed ? -1 : 0;
}

static void stop_workers(void)
{
    pthread_mutex_lock(&lock);
    unsigned started = executor.started;
    executor.stopping = true;
    pthread_cond_broadcast(&work_arrived);
    pthread_mutex_unlock(&lock);

    for (unsigned i = 0; i < started; i++)
        pthread_join(workers[i], NULL);

    pthread_mutex_lock(&lock);
    executor.started = 0;
    executor.copied_alone = 0;
    executor.stopping = false;
    pthread_mutex_unlock(&lock);
}

static void forget_parent(void)
{
    executor = (struct executor_state){0};
    pthread_cond_init(&work_arrived, NULL);
    pthread_cond_init(&group_changed, NULL);
}

RUNTIME_PART(.level = RUNTIME_EXECUTOR, .lock = &lock, .in_child = forget_parent,
             .idle = stop_workers, .shutdown = join_blocking_worker)
