#include "storage/kv/allow.h"

#include "common/buffer.h"
#include "common/encoding.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define SEPARATORS " \t\r\n,"

const char *allow_skip_scheme(const char *name)
{
    size_t length = strspn(name, LETTERS DIGITS "+-.");
    return length > 0 && strncmp(name + length, "://", 3) == 0 ? name + length + 3 : NULL;
}

static const char *usual_scheme(const char *url)
{
    static const char *const schemes[][2] = {
        {"s3a://", "s3://"}, {"gcs://", "gs://"}, {"azure://", "az://"}, {"abfs://", "az://"}};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (ascii_ncasecmp(url, schemes[i][0], strlen(schemes[i][0])) == 0)
            return schemes[i][1];
    return url;
}

static int append_origin(const char *url, const char *host, const char *path, bool is_web,
                         byte_buffer *tidy, error_report *error)
{
    const char *scheme = usual_scheme(url);
    int scheme_length = (int)(allow_skip_scheme(scheme) - scheme);
    if (host + strspn(host, LETTERS DIGITS "-._:[]") != path)
        return error_set(error, ERROR_INVALID,
                         "a URL may have only a host or a bucket after %.*s, and no user's name",
                         scheme_length, scheme);
    if (buffer_printf(tidy, error, "%.*s%.*s", scheme_length, scheme, (int)(path - host), host) < 0)
        return -1;
    for (size_t i = 0; i < (is_web ? tidy->size : (size_t)scheme_length); i++)
        if (tidy->data[i] >= 'A' && tidy->data[i] <= 'Z')
            tidy->data[i] += 'a' - 'A';
    return 0;
}

/* In place. Escapes go before ".." is looked for, as they do on a server. */
static int unescape(char *path, error_report *error)
{
    char *to = path;
    path[strcspn(path, "?#")] = '\0';
    for (const char *from = path; *from; from++, to++) {
        *to = *from;
        if (*from == '%' && strspn(from + 1, DIGITS "abcdefABCDEF") >= 2) {
            *to = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
            from += 2;
        }
        /* Some servers take a backslash for a slash. */
        if (*to == '\0' || *to == '\\')
            return error_set(error, ERROR_INVALID, "a URL may not have a NUL or a backslash in it");
    }
    *to = '\0';
    return 0;
}

/* A bucket's key may have "//" in it, and is then another object than the one without. */
static int append_names(char *path, bool is_key, byte_buffer *tidy, error_report *error)
{
    size_t top = tidy->size;
    bool keeps_empty = is_key && !strstr(path, "/..");
    /* Azure takes a backslash for a slash. */
    if (is_key && (strstr(path, "..\\") || strstr(path, "\\..")))
        return error_set(error, ERROR_INVALID, "a URL may not have \"..\" beside a backslash");
    path += *path == '/';
    for (const char *name; (name = strsep(&path, "/"));) {
        bool is_kept =
            *name ? strcmp(name, ".") != 0 : keeps_empty && path && path[strspn(path, "/")];
        if (strcmp(name, "..") == 0)
            while (tidy->size > top && tidy->data[--tidy->size] != '/')
                continue;
        else if (is_kept && buffer_printf(tidy, error, "/%s", name) < 0)
            return -1;
    }
    return buffer_append(tidy, "/", tidy->size == 0, error);
}

char *allow_tidy(const char *name, bool is_escaped, error_report *error)
{
    const char *host = allow_skip_scheme(name);
    bool is_web =
        ascii_ncasecmp(name, "http://", 7) == 0 || ascii_ncasecmp(name, "https://", 8) == 0;
    bool is_url = host && ascii_ncasecmp(name, "file://", 7) != 0;
    const char *rest = is_url ? host + strcspn(host, "/?#") : host ? host : name;
    byte_buffer tidy = {0};
    char *path = text_format(error, "%s", rest);
    if (!path || (is_url && append_origin(name, host, rest, is_web, &tidy, error) < 0) ||
        ((is_web || (host && is_escaped)) && unescape(path, error) < 0) ||
        append_names(path, is_url && !is_web, &tidy, error) < 0)
        buffer_free(&tidy);
    free(path);
    return (char *)tidy.data;
}

bool allow_is_within(const char *prefix, const char *location)
{
    size_t length = strlen(prefix);
    return length > 0 && strncmp(location, prefix, length) == 0 &&
           (prefix[length - 1] == '/' || location[length] == '/' || location[length] == '\0');
}

/* The first test saves system calls, where the prefix has no link in it. */
static bool prefix_allows(const char *prefix, const char *location)
{
    char real[PATH_MAX];
    if (allow_is_within(prefix, location))
        return true;
    if (!allow_skip_scheme(prefix))
        return realpath(prefix, real) && allow_is_within(real, location);
    char *tidy = allow_tidy(prefix, !strpbrk(prefix, "?#"), ERROR_IGNORED);
    bool allows = tidy && (*tidy == '/' ? prefix_allows : allow_is_within)(tidy, location);
    free(tidy);
    return allows;
}

/* The location's folder, but never the whole disk or every host. git-annex has a directory for each
 * file, so one of those would not get far. */
static size_t suggested_length(const char *location)
{
    static const char ANNEX[] = "/annex/objects";
    const char *annex = strstr(location, ANNEX), *host = allow_skip_scheme(location);
    const char *end = annex ? annex + strlen(ANNEX) : strrchr(host ? host : location, '/');
    return end && end > location ? (size_t)(end - location) : strlen(location);
}

/* An option cannot hold a blank or a comma, but a URL can escape them. Gives `prefix`. */
static const char *suggest(const char *location, char prefix[PATH_MAX])
{
    size_t length = suggested_length(location);
    bool escapes = strcspn(location, SEPARATORS) < length;
    int size = sprintf(prefix, "%s", escapes && *location == '/' ? "file://" : "");
    for (size_t i = 0; i < length && size + sizeof "%00" <= PATH_MAX; i++)
        size += sprintf(prefix + size,
                        escapes && strchr(SEPARATORS "%?#", location[i]) ? "%%%02X" : "%c",
                        location[i]);
    return prefix;
}

static bool any_allows(const char *allowed, const char *location)
{
    char prefix[PATH_MAX];
    while (*allowed) {
        size_t length = strcspn(allowed, ",");
        if (snprintf(prefix, sizeof prefix, "%.*s", (int)length, allowed) < (int)sizeof prefix &&
            prefix_allows(prefix, location))
            return true;
        allowed += length + (allowed[length] == ',');
    }
    return false;
}

int allow_check(const char *allowed, const char *location, error_report *error)
{
    char prefix[PATH_MAX];
    if (any_allows(allowed, location))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "a link leads to %s, outside the source; to follow it, put \"h5zarr run "
                     "allow=%s --\" before the command",
                     location, suggest(location, prefix));
}

int allow_check_reference(const char *allowed, const char *location, error_report *error)
{
    char prefix[PATH_MAX];
    if (any_allows(allowed, location))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "its reference leads to %s; to follow it, give the option allow=%s", location,
                     suggest(location, prefix));
}
