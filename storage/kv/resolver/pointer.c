/* Pointer files: the HDF5 signature, and then a name on one line. */
#include "storage/kv/descriptors.h"
#include "storage/kv/directory/directory.h"
#include "storage/kv/local_path.h"
#include "storage/kv/resolver/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char signature[] = "\211HDF\r\n\032\n";

enum {
    SIGNATURE_SIZE = sizeof signature - 1,
    MAX_POINTER_SIZE = SIGNATURE_SIZE + PATH_MAX
};

/* An HDF5 file has its superblock's version after the signature, which is a control character. */
static const char *parse_pointer(char *content, size_t size)
{
    if (size <= SIGNATURE_SIZE || size > MAX_POINTER_SIZE ||
        memcmp(content, signature, SIGNATURE_SIZE) != 0)
        return NULL;
    while (size > SIGNATURE_SIZE && content[size - 1] && strchr(" \t\r\n", content[size - 1]))
        size--;
    for (size_t i = SIGNATURE_SIZE; i < size; i++)
        if ((unsigned char)content[i] < ' ')
            return NULL;
    content[size] = '\0';
    return size > SIGNATURE_SIZE ? content + SIGNATURE_SIZE : NULL;
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* A file that we may not read counts as empty, and is left for native HDF5 to report. */
static ssize_t read_start(const char *file, char *content, size_t capacity, error_report *error)
{
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == EACCES ? 0 : error_system(error, errno, "cannot open %s", file);
    ssize_t size = pread(descriptor, content, capacity, 0);
    if (size < 0)
        error_format_system(error, errno, "cannot read %s", file);
    close(descriptor);
    return size;
}

int pointer_read(const char *file, const struct stat *inode, char **target, error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    ssize_t size;
    *target = NULL;
    if (!S_ISREG(inode->st_mode) || inode->st_size > MAX_POINTER_SIZE)
        return 0;
    descriptors_claim();
    do
        size = read_start(file, content, sizeof content, error);
    while (size < 0 && descriptors_retry(error));
    descriptors_release();
    if (size < 0)
        return -1;
    const char *text = parse_pointer(content, (size_t)size);
    if (!text)
        return 0;
    size_t kept = resolver_is_absolute(text) ? 0 : (size_t)(last_name(file) - file);
    *target = resolver_join(file, kept, text, error);
    return *target ? 0 : -1;
}

static int check_replaceable(const char *file, error_report *error)
{
    struct stat inode;
    char *target;
    if (stat(file, &inode) < 0)
        return 0;
    if (pointer_read(file, &inode, &target, error) < 0)
        return -1;
    if (!target)
        return error_set(error, ERROR_EXISTS, "%s exists, and is not a pointer file", file);
    free(target);
    return 0;
}

/* The file's directory serves as a store, for its atomic put. */
static int put_file(const char *file, byte_view content, error_report *error)
{
    kv_request put = {KV_PUT, last_name(file), .parts = &content, .part_count = 1};
    char *directory = resolver_join(file, (size_t)(put.key - file), ".", error);
    kv_store *store = NULL;
    int status = -1;
    if (!directory ||
        kv_open(directory_open, directory, KV_WRITE, &(kv_settings){0}, &store, error) < 0)
        goto done;
    status = kv_run_all(store, &put, 1, error);
done:
    kv_close(store, ERROR_IGNORED); /* a directory holds nothing back */
    free(directory);
    return status;
}

static int write_as_given(const char *file, const char *target, error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    size_t size = (size_t)snprintf(content, sizeof content, "%s%s\n", signature, target);
    const char *parsed = parse_pointer(content, size);
    if (!parsed || strcmp(parsed, target) != 0)
        return error_set(
            error, ERROR_INVALID,
            "a pointer file takes one line of at most %d bytes, with no blank at its end",
            PATH_MAX - 1);
    if (name_may_hold_secret(target))
        return error_set(error, ERROR_INVALID, "a pointer file may not hold a password or a query");
    content[size - 1] = '\n';
    return put_file(file, (byte_view){(const uint8_t *)content, size}, error);
}

/* The real path of the directory that holds `path`, with a slash at its end. */
static char *real_parent(const char *path, error_report *error)
{
    char *copy = strdup(path);
    char *real = copy ? realpath(dirname(copy), NULL) : NULL;
    if (!real)
        error_format_system(error, errno, "cannot find the directory of %s", path);
    char *parent = real ? text_format(error, "%s%s", real, real[1] ? "/" : "") : NULL;
    free(real);
    free(copy);
    return parent;
}

/* The user's path starts from the working directory, and a pointer file's from its own. */
static int path_from_pointer(char *store, const char *file, byte_buffer *path, error_report *error)
{
    int status = -1;
    char *from = real_parent(file, error);
    char *to = from ? real_parent(store, error) : NULL;
    if (!to)
        goto done;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; from[i]; i++)
        if (from[i] == '/' && buffer_printf(path, error, "../") < 0)
            goto done;
    status = buffer_printf(path, error, "%s%s", to + shared, basename(store));
done:
    free(from);
    free(to);
    return status;
}

static bool lead_to_one_place(const char *a, const char *b)
{
    char *first = local_path_locate(a, ERROR_IGNORED);
    char *second = local_path_locate(b, ERROR_IGNORED);
    bool are_same = first && second && strcmp(first, second) == 0;
    free(first);
    free(second);
    return are_same;
}

int pointer_write(const char *file, const char *target, error_report *error)
{
    if (check_replaceable(file, error) < 0)
        return -1;
    if (!resolver_is_url(target) && lead_to_one_place(file, target))
        return error_set(error, ERROR_INVALID, "%s cannot point to itself", file);
    if (resolver_is_absolute(target))
        return write_as_given(file, target, error);
    byte_buffer path = {0};
    int status = -1;
    char *store = text_format(error, "%s", target);
    if (!store || path_from_pointer(store, file, &path, error) < 0)
        goto done;
    status = write_as_given(file, (char *)path.data, error);
done:
    buffer_free(&path);
    free(store);
    return status;
}
