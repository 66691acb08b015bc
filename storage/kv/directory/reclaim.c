/* The last close of a replaced file frees its pages and blocks, which can take several times as
 * long as the write did, most of it waiting on the disk. So the executor does it in the background,
 * until a store closes or someone lacks space or descriptors. */
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/directory/internal.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_FILES = 128,
    MOST_BYTES = 1 << 30,
    DESCRIPTOR_SHARE = 8, /* of the process's limit */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_closed = PTHREAD_COND_INITIALIZER;

static struct backlog {
    struct replaced_file {
        int file;
        uint64_t size;
    } files[MOST_FILES];
    size_t count;
    uint64_t bytes; /* with the files that are being closed */
    executor_job job;
    bool has_job;
} backlog;

static void close_files(void)
{
    while (backlog.count > 0) {
        struct replaced_file next = backlog.files[--backlog.count];
        pthread_mutex_unlock(&lock);
        close(next.file);
        pthread_mutex_lock(&lock);
        if ((backlog.bytes -= next.size) == 0)
            pthread_cond_broadcast(&all_closed);
    }
}

static void run_job(executor_job *job)
{
    (void)job;
    pthread_mutex_lock(&lock);
    close_files();
    backlog.has_job = false;
    pthread_mutex_unlock(&lock);
}

void directory_await_reclaiming(void)
{
    pthread_mutex_lock(&lock);
    close_files();
    while (backlog.bytes > 0)
        pthread_cond_wait(&all_closed, &lock);
    pthread_mutex_unlock(&lock);
}

static bool has_room(uint64_t size)
{
    struct rlimit limit;
    return backlog.count < MOST_FILES && backlog.bytes + size <= MOST_BYTES &&
           !descriptors_are_awaited() && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           backlog.count < limit.rlim_cur / DESCRIPTOR_SHARE;
}

static bool hand_over(int file, uint64_t size)
{
    descriptors_add_alert(directory_await_reclaiming);
    pthread_mutex_lock(&lock);
    bool fits = has_room(size);
    if (fits) {
        backlog.files[backlog.count++] = (struct replaced_file){file, size};
        backlog.bytes += size;
    }
    if (fits && !backlog.has_job) {
        backlog.has_job = true;
        backlog.job = (executor_job){.run = run_job};
        executor_detach_blocking(&backlog.job);
    }
    pthread_mutex_unlock(&lock);
    return fits;
}

void directory_reclaim(directory_store *store, int file)
{
    /* NFS gives a replaced file that is still open another name, which would show in the store. */
    struct stat inode;
    bool is_costly =
        fstat(file, &inode) == 0 && inode.st_nlink == 0 && inode.st_size >= WORTH_RECLAIMING;
    /* Its pages go at once, so that the next write gets memory that is already mapped. */
    if (is_costly)
        (void)posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    if (is_costly && hand_over(file, (uint64_t)inode.st_size))
        store->has_reclaimed = true;
    else
        close(file);
}

static void close_inherited(void)
{
    while (backlog.count > 0)
        close(backlog.files[--backlog.count].file);
    backlog = (struct backlog){0};
    pthread_cond_init(&all_closed, NULL);
}

RUNTIME_PART(.level = RUNTIME_FILES, .lock = &lock, .in_child = close_inherited)
