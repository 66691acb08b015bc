/* URLs and pointer files. What changes a directory is in posix/name.c. */
#include "storage/kv/location.h"

#include "storage/kv/easy.h"
#include "storage/kv/kv.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static const char signature[] = "\211HDF\r\n\032\n";

enum {
    SIGNATURE_SIZE = sizeof signature - 1,
    MAX_POINTER_SIZE = SIGNATURE_SIZE + PATH_MAX,
    MAX_POINTER_CHAIN = 8
};

bool location_is_url(const char *name)
{
    static const char *const schemes[] = {"s3://", "gs://", "http://", "https://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (strncasecmp(name, schemes[i], strlen(schemes[i])) == 0)
            return true;
    return false;
}

/* An HTTP URL with a password or a query, which may be a token. */
static bool may_hold_secret(const char *name)
{
    if (!location_is_url(name) || strncasecmp(name, "http", 4) != 0)
        return false;
    const char *authority = strstr(name, "://") + 3;
    return authority[strcspn(authority, "@/")] == '@' || strchr(authority, '?');
}

int location_explain(const char *verb, const char *name, error_report *error)
{
    if (!may_hold_secret(name))
        return error_wrap(error, "cannot %s %s", verb, name);
    char origin[ORIGIN_SIZE];
    const char *authority = strstr(name, "://") + 3;
    const char *path = authority + strcspn(authority, "/?");
    return error_wrap(error, "cannot %s %s%.*s", verb, url_origin(name, origin),
                      (int)strcspn(path, "?"), path);
}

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

/* Leaves *target NULL for any other file. One that cannot be read is the native library's to
 * report. */
static int read_pointer(const char *file, char **target, error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    *target = NULL;
    int descriptor = open(file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return errno == EACCES ? 0 : error_system(error, errno, "cannot open %s", file);
    ssize_t size = pread(descriptor, content, sizeof content, 0);
    int code = errno;
    close(descriptor);
    if (size < 0)
        return error_system(error, code, "cannot read %s", file);
    const char *text = parse_pointer(content, (size_t)size);
    if (!text)
        return 0;
    const char *slash = strrchr(file, '/');
    bool is_relative = slash && text[0] != '/' && !location_is_url(text);
    *target = text_format(error, "%.*s%s", is_relative ? (int)(slash - file) + 1 : 0, file, text);
    return *target ? 0 : -1;
}

static int inspect_step(location_info *info, char **next, error_report *error)
{
    struct stat status;
    *next = NULL;
    if (location_is_url(info->target)) {
        info->kind = LOCATION_URL;
        return 0;
    }
    if (stat(info->target, &status) < 0) {
        info->kind = LOCATION_MISSING;
        if (errno == ENOENT || errno == ENOTDIR)
            return 0;
        return error_system(error, errno, "cannot open %s", info->target);
    }
    info->kind = S_ISDIR(status.st_mode) ? LOCATION_DIRECTORY : LOCATION_FILE;
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_POINTER_SIZE)
        return 0;
    return read_pointer(info->target, next, error);
}

int location_inspect(const char *name, location_info *info, error_report *error)
{
    *info = (location_info){.target = text_format(error, "%s", name)};
    char *next;
    for (int followed = 0; info->target && inspect_step(info, &next, error) == 0; followed++) {
        if (!next)
            return 0;
        free(info->target);
        info->target = next;
        info->through_pointer = true;
        if (followed == MAX_POINTER_CHAIN) {
            error_format(error, ERROR_CORRUPT, "the pointer file %s leads to a loop", name);
            break;
        }
    }
    free(info->target);
    info->target = NULL;
    return -1;
}

static int check_replaceable(const char *file, error_report *error)
{
    struct stat status;
    char *target = NULL;
    if (stat(file, &status) < 0)
        return 0;
    if (S_ISREG(status.st_mode) && read_pointer(file, &target, error) < 0)
        return -1;
    if (!target)
        return error_set(error, ERROR_EXISTS, "%s exists, and is not a pointer file", file);
    free(target);
    return 0;
}

static int put_file(const char *file, byte_view content, error_report *error)
{
    const char *slash = strrchr(file, '/');
    char *directory = text_format(error, "%.*s.", slash ? (int)(slash - file) + 1 : 0, file);
    kv_request put = {
        .operation = KV_PUT, .key = slash ? slash + 1 : file, .parts = &content, .part_count = 1};
    kv_store *store = NULL;
    int status =
        directory ? kv_open(directory, &(kv_settings){.writable = true}, &store, error) : -1;
    if (status == 0 && kv_run(store, &put) != KV_OK) {
        *error = put.error;
        status = -1;
    }
    kv_close(store);
    free(directory);
    return status;
}

int location_write_pointer(const char *file, const char *target, error_report *error)
{
    char content[MAX_POINTER_SIZE + 1];
    size_t size = (size_t)snprintf(content, sizeof content, "%s%s\n", signature, target);
    const char *parsed = parse_pointer(content, size);
    if (!parsed || strcmp(parsed, target) != 0)
        return error_set(
            error, ERROR_INVALID,
            "a pointer file takes one line of at most %d bytes, with no blank at its end",
            PATH_MAX - 1);
    if (may_hold_secret(target))
        return error_set(error, ERROR_INVALID, "a pointer file may not hold a password or a query");
    content[size - 1] = '\n';
    if (check_replaceable(file, error) < 0)
        return -1;
    return put_file(file, (byte_view){(const uint8_t *)content, size}, error);
}
