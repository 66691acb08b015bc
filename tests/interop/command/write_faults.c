/* Preloaded into a program, to go wrong at one of the calls by which it changes files.
 *
 *     FAULT_AT=N, and FAULT=kill, terminate, pause, fail or fill   the last fails from then on
 *     FAULT_LOG=FILE        gets a line for each such call, with the bytes that it writes
 *     FAULT_NO_EXCHANGE=1   the file system cannot exchange two names */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

static bool is_mode(const char *mode)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, mode) == 0;
}

static bool fails(size_t bytes)
{
    static atomic_long calls;
    const char *log = getenv("FAULT_LOG"), *at = getenv("FAULT_AT");
    int file = log ? open(log, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (file >= 0) {
        dprintf(file, "%zu\n", bytes);
        close(file);
    }
    long past = at ? ++calls - strtol(at, NULL, 10) : -1;
    if (past == 0 && !is_mode("fail") && !is_mode("fill"))
        kill(getpid(), is_mode("kill") ? SIGKILL : is_mode("pause") ? SIGSTOP : SIGTERM);
    errno = is_mode("fill") ? ENOSPC : EIO;
    return is_mode("fill") ? past >= 0 && bytes > 0 : past == 0 && is_mode("fail");
}

static size_t size_of(const struct iovec *parts, int count)
{
    size_t size = 0;
    while (count-- > 0)
        size += parts[count].iov_len;
    return size;
}

static bool lacks_exchange(unsigned flags)
{
    errno = EINVAL;
    return (flags & RENAME_EXCHANGE) && getenv("FAULT_NO_EXCHANGE");
}

/* A file with no name, in memory, takes no room on the disk. */
static bool fails_in(int file, size_t bytes)
{
    struct stat inode;
    return (fcntl(file, F_GET_SEALS) < 0 || fstat(file, &inode) < 0 || inode.st_nlink > 0) &&
           fails(bytes);
}

#define FAULTY(type, name, goes_wrong, parameters, arguments)                                      \
    type name parameters                                                                           \
    {                                                                                              \
        __typeof__(name) *real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name);                      \
        return (goes_wrong) ? -1 : real arguments;                                                 \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
FAULTY(int, mkdir, fails(0), (const char *a, mode_t b), (a, b))
FAULTY(int, mkdirat, fails(0), (int a, const char *b, mode_t c), (a, b, c))
FAULTY(int, rmdir, fails(0), (const char *a), (a))
FAULTY(int, remove, fails(0), (const char *a), (a))
FAULTY(int, unlink, fails(0), (const char *a), (a))
FAULTY(int, unlinkat, fails(0), (int a, const char *b, int c), (a, b, c))
FAULTY(int, rename, fails(0), (const char *a, const char *b), (a, b))
FAULTY(int, renameat, fails(0), (int a, const char *b, int c, const char *d), (a, b, c, d))
FAULTY(int, renameat2, lacks_exchange(e) || fails(0),
       (int a, const char *b, int c, const char *d, unsigned e), (a, b, c, d, e))
FAULTY(int, linkat, fails(0), (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e))
FAULTY(ssize_t, pwrite, fails_in(a, c), (int a, const void *b, size_t c, off_t d), (a, b, c, d))
FAULTY(ssize_t, pwrite64, fails_in(a, c), (int a, const void *b, size_t c, off_t d), (a, b, c, d))
FAULTY(ssize_t, pwritev, fails_in(a, size_of(b, c)), (int a, const struct iovec *b, int c, off_t d),
       (a, b, c, d))
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
