#include "common/executor.h"
#include "common/runtime.h"

#include "testing.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    THREADS = 4,
    TASKS = 200
};

static int count_run(void *runs, size_t index, error_report *error)
{
    ((atomic_int *)runs)[index]++;
    return 0;
}

static int run_inner_batch(void *runs, size_t index, error_report *error)
{
    return executor_for_each(TASKS, count_run, runs, error);
}

static void nested_batches_run_each_task_once(void **state)
{
    atomic_int runs[TASKS] = {0};
    error_report error;
    assert_int_equal(executor_for_each(10, run_inner_batch, runs, &error), 0);
    for (size_t i = 0; i < TASKS; i++)
        assert_int_equal(runs[i], 10);
}

static int fail_all(void *started, size_t index, error_report *error)
{
    ++*(atomic_int *)started;
    return error_set(error, ERROR_CORRUPT, "task failed");
}

static void a_failure_stops_the_batch_and_is_reported(void **state)
{
    atomic_int started = 0;
    error_report error;
    assert_int_equal(executor_for_each(TASKS, fail_all, &started, &error), -1);
    assert_string_equal(error.message, "task failed");
    assert_in_range(started, 1, THREADS);
}

typedef struct meeting {
    pthread_barrier_t barrier;
    atomic_int deaf_to_signals;
} meeting;

static int meet(void *context, size_t index, error_report *error)
{
    meeting *all = context;
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    all->deaf_to_signals += sigismember(&blocked, SIGINT);
    pthread_barrier_wait(&all->barrier);
    return 0;
}

/* It returns only if every thread takes a task. */
static int count_deaf_threads(void)
{
    meeting all = {0};
    error_report error;
    pthread_barrier_init(&all.barrier, NULL, THREADS);
    int status = executor_for_each(THREADS, meet, &all, &error);
    pthread_barrier_destroy(&all.barrier);
    return status < 0 ? -1 : all.deaf_to_signals;
}

static void all_threads_work_at_once_and_only_the_caller_takes_signals(void **state)
{
    assert_int_equal(count_deaf_threads(), THREADS - 1);
    runtime_shutdown();
    assert_int_equal(count_deaf_threads(), THREADS - 1);
}

#ifndef __SANITIZE_THREAD__ /* which allows no new thread after such a fork */
static void a_forked_child_starts_workers_of_its_own(void **state)
{
    int ending;
    assert_int_equal(count_deaf_threads(), THREADS - 1);
    pid_t child = fork();
    if (child == 0)
        _exit(count_deaf_threads());
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(WEXITSTATUS(ending), THREADS - 1);
}
#endif

static void set_threads(unsigned threads)
{
    runtime_configure(&(runtime_settings){.threads = threads});
}

typedef struct counted_job {
    executor_job job;
    atomic_int runs;
    int finishes;
    pthread_t finisher;
} counted_job;

static void run_counted(executor_job *job)
{
    CONTAINER_OF(job, counted_job, job)->runs++;
    executor_end(job);
}

static void finish_counted(executor_job *job)
{
    counted_job *counted = CONTAINER_OF(job, counted_job, job);
    counted->finishes++;
    counted->finisher = pthread_self();
}

static void each_job_runs_once_and_finishes_on_the_waiting_thread(void **state)
{
    for (unsigned threads = 1; threads <= THREADS; threads++) {
        counted_job jobs[TASKS] = {0};
        executor_group group = {0};
        set_threads(threads);
        for (size_t i = 0; i < TASKS; i++) {
            jobs[i].job =
                (executor_job){run_counted, finish_counted, .bytes = i % 3 << 14, .awaited = i % 2};
            executor_submit(&group, &jobs[i].job);
        }
        executor_wait(&group, 0);
        for (size_t i = 0; i < TASKS; i++) {
            assert_int_equal(jobs[i].runs, 1);
            assert_int_equal(jobs[i].finishes, 1);
            assert_true(pthread_equal(jobs[i].finisher, pthread_self()));
        }
    }
}

/* As a network thread hands a reply to the workers. */
typedef struct remote_job {
    executor_job request;
    executor_job reply;
    atomic_bool answered;
} remote_job;

static void take_reply(executor_job *job)
{
    remote_job *remote = CONTAINER_OF(job, remote_job, reply);
    remote->answered = true;
    executor_end(&remote->request);
}

static void *answer(void *remote)
{
    executor_detach(&((remote_job *)remote)->reply);
    return NULL;
}

static int wait_for_answer(void *barrier, size_t index, error_report *error)
{
    remote_job remote = {.reply.run = take_reply};
    executor_group group = {0};
    pthread_t server;
    pthread_barrier_wait(barrier);
    executor_add(&group, &remote.request);
    if (runtime_start_thread(&server, answer, &remote) != 0)
        return error_no_memory(error);
    executor_wait(&group, 0);
    bool answered = remote.answered;
    pthread_join(server, NULL);
    return answered ? 0 : error_set(error, ERROR_IO, "the wait ended early");
}

static void a_detached_job_runs_though_every_thread_waits(void **state)
{
    for (unsigned threads = 1; threads <= THREADS; threads++) {
        pthread_barrier_t barrier;
        error_report error;
        set_threads(threads);
        pthread_barrier_init(&barrier, NULL, threads);
        assert_int_equal(executor_for_each(threads, wait_for_answer, &barrier, &error), 0);
        pthread_barrier_destroy(&barrier);
    }
}

typedef struct blocked_job {
    executor_job job;
    pthread_barrier_t barrier;
} blocked_job;

static void block(executor_job *job)
{
    blocked_job *blocked = CONTAINER_OF(job, blocked_job, job);
    pthread_barrier_wait(&blocked->barrier);
    pthread_barrier_wait(&blocked->barrier);
}

static void a_blocking_job_holds_up_no_worker_and_no_close(void **state)
{
    blocked_job blocked = {.job.run = block};
    pthread_barrier_init(&blocked.barrier, NULL, 2);
    runtime_store_opened();
    assert_true(executor_detach_blocking(&blocked.job));
    pthread_barrier_wait(&blocked.barrier);
    assert_int_equal(count_deaf_threads(), THREADS - 1);
    runtime_store_closed();
    pthread_barrier_wait(&blocked.barrier);
    runtime_shutdown();
    pthread_barrier_destroy(&blocked.barrier);
}

static void a_forked_child_finds_its_parents_group_empty(void **state)
{
    counted_job counted = {.job = {.run = run_counted, .finish = finish_counted}};
    executor_group group = {0};
    unsigned generation = runtime_generation();
    int ending;
    set_threads(1);
    runtime_shutdown();
    executor_submit(&group, &counted.job);
    pid_t child = fork();
    if (child == 0) {
        executor_wait(&group, 0);
        _exit(counted.runs + counted.finishes + (runtime_generation() != generation + 1));
    }
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(ending, 0);
    executor_wait(&group, 0);
    assert_int_equal(counted.finishes, 1);
    set_threads(THREADS);
}

static pthread_key_t worker_key;
static atomic_int workers_ended;

static void count_ending(void *unused)
{
    workers_ended++;
}

static int mark_thread(void *barrier, size_t index, error_report *error)
{
    pthread_setspecific(worker_key, barrier);
    pthread_barrier_wait(barrier);
    return 0;
}

static void workers_end_with_the_last_store(void **state)
{
    pthread_barrier_t barrier;
    error_report error;
    pthread_key_create(&worker_key, count_ending);
    pthread_barrier_init(&barrier, NULL, THREADS);
    runtime_store_opened();
    runtime_store_opened();
    assert_int_equal(executor_for_each(THREADS, mark_thread, &barrier, &error), 0);
    runtime_store_closed();
    assert_int_equal(workers_ended, 0);
    runtime_store_closed();
    assert_int_equal(workers_ended, THREADS - 1);
    pthread_barrier_destroy(&barrier);
}

static void an_open_that_may_yet_fail_changes_no_other_stores_settings(void **state)
{
    runtime_configure_if_idle(&(runtime_settings){.threads = THREADS, .cache_size = 100});
    runtime_store_opened();
    runtime_configure_if_idle(&(runtime_settings){.threads = 1, .cache_size = 5});
    assert_int_equal(runtime_threads(), THREADS);
    assert_int_equal(runtime_cache_size(), 100);
    runtime_store_closed();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_batches_run_each_task_once),
        cmocka_unit_test(a_failure_stops_the_batch_and_is_reported),
        cmocka_unit_test(all_threads_work_at_once_and_only_the_caller_takes_signals),
#ifndef __SANITIZE_THREAD__
        cmocka_unit_test(a_forked_child_starts_workers_of_its_own),
#endif
        cmocka_unit_test(each_job_runs_once_and_finishes_on_the_waiting_thread),
        cmocka_unit_test(a_detached_job_runs_though_every_thread_waits),
        cmocka_unit_test(a_blocking_job_holds_up_no_worker_and_no_close),
        cmocka_unit_test(a_forked_child_finds_its_parents_group_empty),
        cmocka_unit_test(workers_end_with_the_last_store),
        cmocka_unit_test(an_open_that_may_yet_fail_changes_no_other_stores_settings),
    };
    set_threads(THREADS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
