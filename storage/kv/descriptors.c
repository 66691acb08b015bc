#include "storage/kv/descriptors.h"

#include "common/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

enum {
    /* A socket, the name resolver's pair of them, and a file of settings or certificates. */
    NEEDED_TO_CONNECT = 4,
    MOST_STALE_ATTEMPTS = 100
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static unsigned running; /* threads that have a claim, and are not waiting here */
static atomic_uint waiting;
static bool one_runs_alone;
static void (*_Atomic alert_holders)(void);

static _Thread_local struct {
    unsigned claims;
    unsigned stale_attempts;
    bool is_alone;
} self;

static void stop_running(void)
{
    bool was_alone = self.is_alone;
    if (was_alone)
        self.is_alone = one_runs_alone = false;
    if (--running == 0 && (was_alone || waiting > 0))
        pthread_cond_broadcast(&changed);
}

/* A thread that only waits to run alone does not hold others back. They are fewer without it, so
 * they are likely to have enough, and it runs when they pause. */
void descriptors_claim(void)
{
    if (self.claims++ > 0)
        return;
    self.stale_attempts = 0;
    pthread_mutex_lock(&lock);
    while (one_runs_alone)
        pthread_cond_wait(&changed, &lock);
    running++;
    pthread_mutex_unlock(&lock);
}

void descriptors_release(void)
{
    if (--self.claims > 0)
        return;
    pthread_mutex_lock(&lock);
    stop_running();
    pthread_mutex_unlock(&lock);
}

void descriptors_wait_until_alone(void)
{
    waiting++;
    void (*alert)(void) = alert_holders;
    if (alert)
        alert();
    pthread_mutex_lock(&lock);
    stop_running();
    while (running > 0)
        pthread_cond_wait(&changed, &lock);
    waiting--;
    running++;
    self.is_alone = one_runs_alone = true;
    pthread_mutex_unlock(&lock);
}

void descriptors_admit_others(void)
{
    pthread_mutex_lock(&lock);
    stop_running();
    running++;
    pthread_mutex_unlock(&lock);
}

static bool means_none_left(int code)
{
    return code == EMFILE || code == ENFILE;
}

bool descriptors_ran_out(const error_report *error)
{
    return means_none_left(error->system_code);
}

bool descriptors_retry(const error_report *error)
{
    if (error->system_code == ESTALE)
        return ++self.stale_attempts < MOST_STALE_ATTEMPTS;
    if (!descriptors_ran_out(error) || self.is_alone)
        return false;
    descriptors_wait_until_alone();
    return true;
}

bool descriptors_are_awaited(void)
{
    return waiting > 0;
}

void descriptors_set_alert(void (*alert)(void))
{
    alert_holders = alert;
}

void descriptors_yield(void)
{
    pthread_mutex_lock(&lock);
    stop_running();
    while (waiting > 0 || one_runs_alone)
        pthread_cond_wait(&changed, &lock);
    running++;
    pthread_mutex_unlock(&lock);
}

bool descriptors_are_short(void)
{
    int probes[NEEDED_TO_CONNECT], count = 0;
    while (count < NEEDED_TO_CONNECT && (probes[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    bool are_short = count < NEEDED_TO_CONNECT && means_none_left(errno);
    while (count > 0)
        close(probes[--count]);
    return are_short;
}

static void forget_other_threads(void)
{
    running = self.claims > 0;
    waiting = 0;
    one_runs_alone = self.is_alone;
    pthread_cond_init(&changed, NULL);
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .in_child = forget_other_threads)
