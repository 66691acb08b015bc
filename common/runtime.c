#include "common/runtime.h"

#include "common/cgroup.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    MOST_DEFAULT_THREADS = 16
};

/* Guards the list and the count, and comes before every part's lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static runtime_part *parts; /* by level */
static size_t open_stores;
static unsigned generation; /* changes only in a child that has one thread */
static atomic_uint threads;
static _Atomic uint64_t cache_size = 256 << 20;

void runtime_register(runtime_part *part)
{
    pthread_mutex_lock(&lock);
    runtime_part **link = &parts;
    while (*link && (*link)->level < part->level)
        link = &(*link)->next;
    part->next = *link;
    *link = part;
    pthread_mutex_unlock(&lock);
}

static void call(void (*hook)(void))
{
    if (hook)
        hook();
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
    for (const runtime_part *part = parts; part; part = part->next) {
        if (part->lock)
            pthread_mutex_lock(part->lock);
        call(part->before_fork);
    }
}

static void after_fork(bool is_child)
{
    for (const runtime_part *part = parts; part; part = part->next) {
        call(is_child ? part->in_child : part->in_parent);
        if (part->lock)
            pthread_mutex_unlock(part->lock);
    }
    pthread_mutex_unlock(&lock);
}

static void in_parent(void)
{
    after_fork(false);
}

static void in_child(void)
{
    generation++;
    after_fork(true);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

unsigned runtime_generation(void)
{
    return generation;
}

/* Read once, since it would slow every open. */
static unsigned quota_in_cores(void)
{
    static atomic_uint cores;
    if (cores == 0)
        cores = cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup");
    return cores;
}

static unsigned default_threads(unsigned processes)
{
    cpu_set_t set;
    /* The call fails where there are more cores than the set can hold. */
    unsigned cores = sched_getaffinity(0, sizeof set, &set) < 0 ? CPU_SETSIZE : CPU_COUNT(&set);
    if (cores > quota_in_cores())
        cores = quota_in_cores();
    unsigned share = processes > 1 ? cores / processes : cores;
    if (share > MOST_DEFAULT_THREADS)
        return MOST_DEFAULT_THREADS;
    return share > 0 ? share : 1;
}

void runtime_configure(const runtime_settings *settings)
{
    threads = settings->threads ? settings->threads : default_threads(settings->processes);
    cache_size = settings->cache_size;
}

void runtime_configure_if_idle(const runtime_settings *settings)
{
    pthread_mutex_lock(&lock);
    if (open_stores == 0)
        runtime_configure(settings);
    pthread_mutex_unlock(&lock);
}

unsigned runtime_threads(void)
{
    if (threads == 0)
        threads = default_threads(1);
    return threads;
}

uint64_t runtime_cache_size(void)
{
    return cache_size;
}

static void make_idle(void)
{
    for (const runtime_part *part = parts; part; part = part->next)
        call(part->idle);
}

void runtime_store_opened(void)
{
    pthread_mutex_lock(&lock);
    open_stores++;
    pthread_mutex_unlock(&lock);
}

void runtime_store_closed(void)
{
    pthread_mutex_lock(&lock);
    if (--open_stores == 0)
        make_idle();
    pthread_mutex_unlock(&lock);
}

void runtime_shutdown(void)
{
    pthread_mutex_lock(&lock);
    make_idle();
    for (const runtime_part *part = parts; part; part = part->next)
        call(part->shutdown);
    pthread_mutex_unlock(&lock);
}

int runtime_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return code;
}
