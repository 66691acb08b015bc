#include "storage/kv/cloud/settings.h"

#include "common/encoding.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_TIMEOUT "15"

enum {
    MAX_TEXT_SIZE = 16 << 20
};

bool is_word(const char *value, const char *word)
{
    return value && ascii_casecmp(value, word) == 0;
}

char *trim_blanks(char *text)
{
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

char *read_text(FILE *stream, const char *name, byte_buffer *text, error_report *error)
{
    char block[4096];
    do {
        if (buffer_append(text, block, fread(block, 1, sizeof block, stream), error) < 0)
            return NULL;
    } while (!feof(stream) && !ferror(stream) && text->size < MAX_TEXT_SIZE);
    if (!feof(stream)) {
        error_format_system(error, ferror(stream) ? errno : EFBIG, "cannot read %s", name);
        return NULL;
    }
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    char *start = (char *)text->data;
    if (strlen(start) < text->size) {
        error_format(error, ERROR_INVALID, "cannot read %s: it is not UTF-8 text", name);
        return NULL;
    }
    return strncmp(start, byte_order_mark, 3) == 0 ? start + 3 : start;
}

char *read_text_file(const char *path, byte_buffer *text, error_report *error)
{
    FILE *stream = fopen(path, "re");
    if (!stream) {
        error_format_system(error, errno, "cannot read %s", path);
        return NULL;
    }
    char *content = read_text(stream, path, text, error);
    (void)fclose(stream);
    return content;
}

char *read_token_file(const char *path, byte_buffer *text, error_report *error)
{
    char *content = read_text_file(path, text, error);
    return content ? trim_blanks(content) : NULL;
}

const char *pool_keep(text_pool *pool, char *text)
{
    if (!text || array_reserve(&pool->texts, &pool->capacity, pool->count + 1, sizeof(char *),
                               ERROR_IGNORED) < 0) {
        pool->exhausted = true;
        free(text);
        return NULL;
    }
    pool->texts[pool->count++] = text;
    return text;
}

const char *pool_variable(text_pool *pool, const char *name)
{
    const char *value = getenv(name);
    if (!value || !value[strspn(value, BLANKS)])
        return NULL;
    char *copy = strdup(value);
    return pool_keep(pool, copy) ? trim_blanks(copy) : NULL;
}

char *pool_unquoted(text_pool *pool, const char *name)
{
    char *value = (char *)pool_variable(pool, name);
    size_t length = value ? strlen(value) : 0;
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    value = trim_blanks(value + 1);
    return *value ? value : NULL;
}

const char *pool_path(text_pool *pool, const char *variable, const char *usual)
{
    const char *path = either(pool_variable(pool, variable), usual);
    if (strncmp(path, "~/", 2) != 0)
        return path;
    const char *home = pool_variable(pool, "HOME");
    return home ? pool_keep(pool, text_format(ERROR_IGNORED, "%s%s", home, path + 1)) : NULL;
}

void pool_free(text_pool *pool)
{
    for (size_t i = 0; i < pool->count; i++)
        free(pool->texts[i]);
    free(pool->texts);
    *pool = (text_pool){0};
}

int read_count(const char *name, const char *text, long most, unsigned *count, error_report *error)
{
    char *end;
    long number = text ? strtol(text, &end, 10) : 0;
    if (text && (*end || number < 1 || number > most))
        return error_set(error, ERROR_INVALID, "%s is \"%s\", not a whole number from 1 to %ld",
                         name, text, most);
    *count = (unsigned)number;
    return 0;
}

int transport_settings_load(http_settings *settings, text_pool *pool, transport_profile profile,
                            error_report *error)
{
    settings->ca_bundle = either(
        either(pool_variable(pool, "AWS_CA_BUNDLE"), profile.ca_bundle),
        either(pool_variable(pool, "CURL_CA_BUNDLE"), pool_variable(pool, "REQUESTS_CA_BUNDLE")));
    if (read_count("AWS_MAX_ATTEMPTS or max_attempts",
                   either(pool_variable(pool, "AWS_MAX_ATTEMPTS"), profile.max_attempts), 1000,
                   &settings->max_attempts, error) < 0)
        return -1;
    return read_count("VOL_ZARR_TIMEOUT",
                      either(pool_variable(pool, "VOL_ZARR_TIMEOUT"), DEFAULT_TIMEOUT), 3600,
                      &settings->timeout, error);
}
