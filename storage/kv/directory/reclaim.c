/* Letting go of a replaced file frees its pages and blocks. That can take several times as long as
 * the write did, most of it waiting on the disk, so the executor does it in the background.
 *
 * The file is held meanwhile by a mapping that is never touched, so it takes no descriptor, and
 * closing a store need not wait for it.
 *
 * Small files are not worth a thread that outlives the store. They gather for an ordinary worker,
 * and the close frees the rest. */
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/kv/directory/internal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    SMALL_FILES_AT_ONCE = 32,
    MOST_FILES = 128,
    MOST_BYTES = 1 << 30
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t all_freed = PTHREAD_COND_INITIALIZER;

static struct backlog {
    struct replaced_file {
        void *mapping;
        uint64_t size;
    } files[MOST_FILES];
    size_t count;
    uint64_t bytes; /* with the files that are being freed */
    bool has_job;
    bool has_small_job;
} backlog;

static void free_files(void)
{
    while (backlog.count > 0) {
        struct replaced_file next = backlog.files[--backlog.count];
        pthread_mutex_unlock(&lock);
        munmap(next.mapping, 1);
        pthread_mutex_lock(&lock);
        if ((backlog.bytes -= next.size) == 0)
            pthread_cond_broadcast(&all_freed);
    }
}

static void run_job(executor_job *job);
static executor_job large_job = {.run = run_job}, small_job = {.run = run_job};

static void run_job(executor_job *job)
{
    pthread_mutex_lock(&lock);
    free_files();
    *(job == &small_job ? &backlog.has_small_job : &backlog.has_job) = false;
    pthread_mutex_unlock(&lock);
}

void directory_reclaim_small(void)
{
    pthread_mutex_lock(&lock);
    if (!backlog.has_job)
        free_files();
    pthread_mutex_unlock(&lock);
}

void directory_await_reclaiming(void)
{
    pthread_mutex_lock(&lock);
    free_files();
    while (backlog.bytes > 0)
        pthread_cond_wait(&all_freed, &lock);
    pthread_mutex_unlock(&lock);
}

/* Closes the file, if it gives true. The lock keeps a fork from copying the mapping. */
static bool hand_over(int file, uint64_t size)
{
    void *mapping = MAP_FAILED;
    bool is_small = size < WORTH_RECLAIMING;
    pthread_mutex_lock(&lock);
    if (!backlog.has_job && !is_small)
        backlog.has_job = executor_detach_blocking(&large_job);
    if (!backlog.has_job && !backlog.has_small_job && backlog.count >= SMALL_FILES_AT_ONCE) {
        backlog.has_small_job = true;
        executor_detach(&small_job);
    }
    if ((backlog.has_job || is_small) && backlog.count < MOST_FILES &&
        backlog.bytes + size <= MOST_BYTES)
        mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, file, 0);
    if (mapping != MAP_FAILED) {
        (void)madvise(mapping, 1, MADV_DONTFORK);
        close(file);
        backlog.files[backlog.count++] = (struct replaced_file){mapping, size};
        backlog.bytes += size;
    }
    pthread_mutex_unlock(&lock);
    return mapping != MAP_FAILED;
}

void directory_reclaim(int file)
{
    /* NFS gives a replaced file that is still open another name, which would show in the store. */
    struct stat inode;
    bool is_costly = fstat(file, &inode) == 0 && inode.st_nlink == 0 && inode.st_size > 0;
    /* Its pages go at once, so that the next write gets memory that is already mapped. */
    if (is_costly && inode.st_size >= WORTH_RECLAIMING)
        (void)posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    if (!is_costly || !hand_over(file, (uint64_t)inode.st_size))
        close(file);
}

static void forget_parent(void)
{
    backlog = (struct backlog){0};
    pthread_cond_init(&all_freed, NULL);
}

RUNTIME_PART(.level = RUNTIME_FILES, .lock = &lock, .in_child = forget_parent)
