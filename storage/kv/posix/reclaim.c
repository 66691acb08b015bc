/* The last close of a replaced file frees its pages and blocks, and may wait on the disk for longer
 * than the write took. Nothing depends on it, so a thread of its own does the waiting. */
#include "common/pool.h"
#include "storage/kv/posix/posix.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_FILES = 128,
    MOST_BYTES = 1 << 30,
    DESCRIPTOR_SHARE = 8, /* of the process's limit */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;

static struct backlog {
    struct dead_file {
        int file;
        uint64_t size;
    } files[MOST_FILES];
    size_t count;
    uint64_t bytes;
    bool has_thread;
} backlog;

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
    while (backlog.count > 0)
        close(backlog.files[--backlog.count].file);
    backlog = (struct backlog){0};
    pthread_cond_init(&finished, NULL);
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

static void *close_backlog(void *unused)
{
    pthread_mutex_lock(&lock);
    while (backlog.count > 0) {
        struct dead_file dead = backlog.files[--backlog.count];
        pthread_mutex_unlock(&lock);
        close(dead.file);
        pthread_mutex_lock(&lock);
        backlog.bytes -= dead.size;
    }
    backlog.has_thread = false;
    pthread_cond_broadcast(&finished);
    pthread_mutex_unlock(&lock);
    return unused;
}

static bool has_room(uint64_t size)
{
    struct rlimit limit;
    return backlog.count < MOST_FILES && backlog.bytes + size <= MOST_BYTES &&
           getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           backlog.count < limit.rlim_cur / DESCRIPTOR_SHARE;
}

static bool hand_over(int file, uint64_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
    bool fits = has_room(size);
    pthread_t thread;
    if (fits && !backlog.has_thread && pool_start_thread(&thread, close_backlog, NULL) == 0) {
        pthread_detach(thread);
        backlog.has_thread = true;
    }
    bool taken = fits && backlog.has_thread;
    if (taken) {
        backlog.files[backlog.count++] = (struct dead_file){file, size};
        backlog.bytes += size;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

void disk_reclaim(int file)
{
    /* NFS gives a replaced file that is still open another name, which would show in the store. */
    struct stat status;
    bool is_dear =
        fstat(file, &status) == 0 && status.st_nlink == 0 && status.st_size >= WORTH_RECLAIMING;
    /* Its pages go at once, so that the next write gets memory that is already mapped. */
    if (is_dear)
        (void)posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    if (!is_dear || !hand_over(file, (uint64_t)status.st_size))
        close(file);
}

bool disk_await_reclaiming(void)
{
    pthread_mutex_lock(&lock);
    bool waited = backlog.has_thread;
    while (backlog.has_thread)
        pthread_cond_wait(&finished, &lock);
    pthread_mutex_unlock(&lock);
    return waited;
}
