#include "common/pool.h"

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
    return pool_for_each(TASKS, count_run, runs, error);
}

static void nested_batches_run_each_task_once(void **state)
{
    atomic_int runs[TASKS] = {0};
    error_report error;
    assert_int_equal(pool_for_each(10, run_inner_batch, runs, &error), 0);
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
    assert_int_equal(pool_for_each(TASKS, fail_all, &started, &error), -1);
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
    int status = pool_for_each(THREADS, meet, &all, &error);
    pthread_barrier_destroy(&all.barrier);
    return status < 0 ? -1 : all.deaf_to_signals;
}

static void all_threads_work_at_once_and_only_the_caller_takes_signals(void **state)
{
    assert_int_equal(count_deaf_threads(), THREADS - 1);
    pool_shutdown();
    assert_int_equal(count_deaf_threads(), THREADS - 1);
}

static void a_forked_child_starts_workers_of_its_own(void **state)
{
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer allows no new thread after such a fork */
#endif
    int ending;
    assert_int_equal(count_deaf_threads(), THREADS - 1);
    pid_t child = fork();
    if (child == 0)
        _exit(count_deaf_threads());
    assert_int_equal(waitpid(child, &ending, 0), child);
    assert_int_equal(WEXITSTATUS(ending), THREADS - 1);
}

static atomic_int jobs_run;

static void count_job(pool_job *job)
{
    jobs_run++;
}

static void jobs_are_done_by_the_shutdown_even_with_no_worker(void **state)
{
    pool_job jobs[TASKS];
    for (unsigned threads = 1; threads <= THREADS; threads++) {
        jobs_run = 0;
        pool_set_threads(threads);
        for (size_t i = 0; i < TASKS; i++) {
            jobs[i].run = count_job;
            pool_submit(&jobs[i]);
        }
        pool_shutdown();
        assert_int_equal(jobs_run, TASKS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_batches_run_each_task_once),
        cmocka_unit_test(a_failure_stops_the_batch_and_is_reported),
        cmocka_unit_test(all_threads_work_at_once_and_only_the_caller_takes_signals),
        cmocka_unit_test(a_forked_child_starts_workers_of_its_own),
        cmocka_unit_test(jobs_are_done_by_the_shutdown_even_with_no_worker),
    };
    pool_set_threads(THREADS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
