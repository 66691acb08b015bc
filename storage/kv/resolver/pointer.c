/* Pointer files: the HDF5 signature, the store's name on one line, and the file's own on the next.
 *
 * A relative store starts from the file's directory, and a relative file from the store's. So the
 * two can move together, and no copy that leads to the same store has the right name. */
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
    MAX_POINTER_SIZE = SIGNATURE_SIZE + 2 * PATH_MAX
};

static size_t trimmed_size(const char *text, size_t size)
{
    while (size > 0 && text[size - 1] && strchr(" \t\r\n", text[size - 1]))
        size--;
    return size;
}

static const char *parse_line(char *line, size_t size)
{
    size = trimmed_size(line, size);
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ')
            return NULL;
    line[size] = '\0';
    return size > 0 && size < PATH_MAX ? line : NULL;
}

/* An HDF5 file has its superblock's version after the signature, which is a control character. The
 * first release wrote no second line, and `own` is then NULL. */
static const char *parse_pointer(char *content, size_t size, const char **own)
{
    *own = NULL;
    if (size <= SIGNATURE_SIZE || size > MAX_POINTER_SIZE ||
        memcmp(content, signature, SIGNATURE_SIZE) != 0)
        return NULL;
    char *text = content + SIGNATURE_SIZE;
    char *end = text + trimmed_size(text, size - SIGNATURE_SIZE);
    char *newline = memchr(text, '\n', (size_t)(end - text));
    if (newline && !(*own = parse_line(newline + 1, (size_t)(end - newline - 1))))
        return NULL;
    return parse_line(text, (size_t)((newline ? newline : end) - text));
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

/* By its inode, so that a link to it counts, as one to a native file does. */
static int check_own_name(const char *own, const char *target, const struct stat *inode,
                          bool *is_original, error_report *error)
{
    struct stat named;
    char *path = *own == '/' ? text_format(error, "%s", own) : resolver_beside(target, own, error);
    *is_original = path && stat(path, &named) == 0 && named.st_dev == inode->st_dev &&
                   named.st_ino == inode->st_ino;
    free(path);
    return path ? 0 : -1;
}

int pointer_read(const char *file, const struct stat *inode, char **target, bool *is_original,
                 error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    ssize_t size;
    *target = NULL;
    *is_original = false;
    if (!S_ISREG(inode->st_mode) || inode->st_size > MAX_POINTER_SIZE)
        return 0;
    descriptors_claim();
    do
        size = read_start(file, content, sizeof content, error);
    while (size < 0 && descriptors_retry(error));
    descriptors_release();
    if (size < 0)
        return -1;
    const char *own, *text = parse_pointer(content, (size_t)size, &own);
    if (!text)
        return 0;
    size_t kept = resolver_is_absolute(text) ? 0 : (size_t)(kv_last_name(file) - file);
    *target = resolver_join(file, kept, text, error);
    if (*target && own && check_own_name(own, *target, inode, is_original, error) < 0) {
        free(*target);
        *target = NULL;
    }
    return *target ? 0 : -1;
}

/* A space, and the name as one word of a shell command. */
static int append_word(byte_buffer *command, const char *name, error_report *error)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%=";
    const char *quote = name[strspn(name, plain)] ? "'" : "";
    if (buffer_printf(command, error, " %s%s", quote, *name == '-' ? "./" : "") < 0)
        return -1;
    for (; *name; name++)
        if (buffer_printf(command, error, *name == '\'' ? "%c\\''" : "%c", *name) < 0)
            return -1;
    return buffer_printf(command, error, "%s", quote);
}

int pointer_refuse(const char *file, const char *target, error_report *error)
{
    byte_buffer words = {0};
    if (append_word(&words, name_may_hold_secret(target) ? "STORE" : target, error) == 0 &&
        append_word(&words, file, error) == 0)
        error_format(error, ERROR_READ_ONLY,
                     "the pointer file %s only reads, since it was copied, moved, or made by "
                     "vol-zarr 0.1.0. To change its store through it, run: h5zarr link%s",
                     file, (char *)words.data);
    buffer_free(&words);
    return -1;
}

static int check_replaceable(const char *file, error_report *error)
{
    struct stat inode;
    char *target;
    bool is_original;
    if (stat(file, &inode) < 0)
        return 0;
    if (pointer_read(file, &inode, &target, &is_original, error) < 0)
        return -1;
    if (!target)
        return error_set(error, ERROR_EXISTS, "%s exists, and is not a pointer file", file);
    free(target);
    return 0;
}

/* The file's directory serves as a store, for its atomic put. */
static int put_file(const char *file, byte_view content, error_report *error)
{
    kv_request put = {KV_PUT, kv_last_name(file), .parts = &content, .part_count = 1};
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

static int write_as_given(const char *file, const char *target, const char *own,
                          error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    size_t size = (size_t)snprintf(content, sizeof content, "%s%s\n%s\n", signature, target, own);
    const char *parsed_own, *parsed = parse_pointer(content, size, &parsed_own);
    if (!parsed || strcmp(parsed, target) != 0 || !parsed_own || strcmp(parsed_own, own) != 0)
        return error_set(
            error, ERROR_INVALID,
            "a name in a pointer file is one line of at most %d bytes, with no blank at its end",
            PATH_MAX - 1);
    if (name_may_hold_secret(target))
        return error_set(error, ERROR_INVALID, "a pointer file may not hold a password or a query");
    content[SIGNATURE_SIZE + strlen(target)] = content[size - 1] = '\n';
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

/* The path to `name` from the directory that holds `origin`, or from the top if that is NULL. Both
 * start from the working directory. */
static int path_between(const char *origin, const char *name, byte_buffer *path,
                        error_report *error)
{
    int status = -1;
    char *from = origin ? real_parent(origin, error) : text_format(error, "%s", "");
    char *to = from ? real_parent(name, error) : NULL;
    char *copy = to ? text_format(error, "%s", name) : NULL;
    if (!copy)
        goto done;
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; from[i]; i++)
        if (from[i] == '/' && buffer_printf(path, error, "../") < 0)
            goto done;
    status = buffer_printf(path, error, "%s%s", to + shared, basename(copy));
done:
    free(from);
    free(to);
    free(copy);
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
    bool is_absolute = resolver_is_absolute(target);
    byte_buffer path = {0}, own = {0};
    int status = -1;
    if ((!is_absolute && path_between(file, target, &path, error) < 0) ||
        path_between(is_absolute ? NULL : target, file, &own, error) < 0)
        goto done;
    status =
        write_as_given(file, is_absolute ? target : (char *)path.data, (char *)own.data, error);
done:
    buffer_free(&path);
    buffer_free(&own);
    return status;
}
