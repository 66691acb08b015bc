/* Preloaded, this makes a local file system behave as the documents of another say. Variables:
 *
 *   FS_NETWORK      statfs says NFS, and a rename takes no flags. One onto a file that the process
 *                   has open first moves that file to .nfsXXXX, and says so on standard output.
 *   FS_BUSY         a rename onto this name does so as if another process had it open, and then
 *                   waits for a line on standard input
 *   FS_REMEMBERED   paths with this text are missing, until a directory is asked for afresh
 *   FS_PHANTOM      paths with this text have a name, and no file to open
 *   FS_STALE        every Nth open or read of a file in a store gives ESTALE. A key's file stays
 *                   stale until it is closed.
 *   FS_LOCK_ERROR   every lock fails with this errno code
 *   FS_NO_LINKS     no hard links, flags of a rename, or holes; links fail with this errno code */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static atomic_bool is_refreshed;
static _Thread_local int stale_file = -1;

static int setting(const char *name)
{
    const char *value = getenv(name);
    return value ? (int)strtol(value, NULL, 10) : 0;
}

static int fail(int code)
{
    errno = code;
    return -1;
}

static void say(const char *line)
{
    (void)!write(STDOUT_FILENO, line, strlen(line));
}

static bool is_in(int file, const char *text)
{
    char link[32], path[4096] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, text);
}

/* Each thread counts alone, so that a repeated call succeeds whatever the others do. */
static bool goes_stale(int file)
{
    static _Thread_local int calls;
    int period = setting("FS_STALE");
    return period > 0 && is_in(file, "/a.z") && ++calls % period == 0;
}

static bool is_remembered_missing(const char *path)
{
    const char *text = getenv("FS_REMEMBERED");
    return text && strstr(path, text) && !is_refreshed;
}

static bool is_open_here(const struct stat *inode)
{
    struct stat other;
    for (int file = 0; file < 256; file++)
        if (fstat(file, &other) == 0 && other.st_ino == inode->st_ino &&
            other.st_dev == inode->st_dev)
            return true;
    return false;
}

int fstatfs(int file, struct statfs *system)
{
    int status = REAL(fstatfs)(file, system);
    if (setting("FS_NETWORK"))
        system->f_type = NFS_SUPER_MAGIC;
    return status;
}

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *inode)
{
    if (flags & AT_STATX_FORCE_SYNC)
        is_refreshed = true;
    return REAL(statx)(directory, path, flags, mask, inode);
}

int openat(int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (goes_stale(directory))
        return fail(ESTALE);
    const char *phantom = getenv("FS_PHANTOM");
    if (is_remembered_missing(path) || (phantom && strstr(path, phantom)))
        return fail(ENOENT);
    is_refreshed = is_refreshed && (flags & O_DIRECTORY || strstr(path, "turn"));
    return REAL(openat)(directory, path, flags, mode);
}

int close(int file)
{
    if (file == stale_file)
        stale_file = -1;
    return REAL(close)(file);
}

ssize_t pread(int file, void *bytes, size_t size, off_t offset)
{
    bool is_stale = file == stale_file || goes_stale(file);
    if (is_stale && is_in(file, ".zarr/"))
        stale_file = file;
    return is_stale ? fail(ESTALE) : REAL(pread)(file, bytes, size, offset);
}

int renameat(int from_directory, const char *from, int directory, const char *name)
{
    struct stat old;
    char aside[32], line;
    const char *busy = getenv("FS_BUSY");
    bool is_busy = busy && strcmp(name, busy) == 0;
    if (!setting("FS_NETWORK") || fstatat(directory, name, &old, 0) < 0 || !S_ISREG(old.st_mode) ||
        !(is_busy || is_open_here(&old)))
        return REAL(renameat)(from_directory, from, directory, name);
    (void)snprintf(aside, sizeof aside, ".nfs%016lx00000001", (unsigned long)old.st_ino);
    if (REAL(renameat)(directory, name, directory, aside) < 0)
        return -1;
    say("moved aside\n");
    if (is_busy)
        (void)!read(STDIN_FILENO, &line, 1);
    return REAL(renameat)(from_directory, from, directory, name);
}

int renameat2(int from_directory, const char *from, int directory, const char *name, unsigned flags)
{
    if (flags && (setting("FS_NETWORK") || setting("FS_NO_LINKS")))
        return fail(EINVAL);
    return REAL(renameat2)(from_directory, from, directory, name, flags);
}

int linkat(int from_directory, const char *from, int directory, const char *name, int flags)
{
    return setting("FS_NO_LINKS") ? fail(setting("FS_NO_LINKS"))
                                  : REAL(linkat)(from_directory, from, directory, name, flags);
}

int fallocate(int file, int mode, off_t offset, off_t size)
{
    return setting("FS_NO_LINKS") ? fail(EOPNOTSUPP) : REAL(fallocate)(file, mode, offset, size);
}

int flock(int file, int operation)
{
    if (setting("FS_LOCK_ERROR"))
        return fail(setting("FS_LOCK_ERROR"));
    if (operation == LOCK_SH && REAL(flock)(file, LOCK_SH | LOCK_NB) < 0)
        say("waiting\n");
    return REAL(flock)(file, operation);
}

int fcntl(int file, int command, ...)
{
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    bool locks = command == F_OFD_SETLK || command == F_OFD_SETLKW || command == F_OFD_GETLK;
    return locks && setting("FS_LOCK_ERROR") ? fail(setting("FS_LOCK_ERROR"))
                                             : REAL(fcntl)(file, command, argument);
}
