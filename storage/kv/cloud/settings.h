/* Settings from the environment and from small files, for any provider. */
#ifndef STORAGE_KV_CLOUD_SETTINGS_H
#define STORAGE_KV_CLOUD_SETTINGS_H

#include "storage/kv/http/http.h"

#include <stdio.h>

#define BLANKS " \t\r\n"

/* Owns the strings of a store's settings. Running out of memory gives NULL and sets `exhausted`, so
 * that many look-ups need one check. All zeros is empty. */
typedef struct text_pool {
    char **texts;
    size_t count;
    size_t capacity;
    bool exhausted;
} text_pool;

/* Takes over a malloc'd string, or NULL from a failed allocation. */
const char *pool_keep(text_pool *pool, char *text);
/* An environment variable without the blanks around it, or NULL where it is missing or blank. */
const char *pool_variable(text_pool *pool, const char *name);
/* The same without its quotes too, which a file of variables keeps if no shell has read it. */
char *pool_unquoted(text_pool *pool, const char *name);
/* The path in a variable, or else the usual one, with "~/" spelt out. NULL where that needs a home,
 * and there is none. */
const char *pool_path(text_pool *pool, const char *variable, const char *usual);
void pool_free(text_pool *pool);

static inline const char *either(const char *first, const char *second)
{
    return first ? first : second;
}

/* Whether a setting, which may be NULL, is this word in any case. */
bool is_word(const char *value, const char *word);
/* A whole number from 1 to `most`, or 0 where `text` is NULL. */
MUST_CHECK int read_count(const char *name, const char *text, long most, unsigned *count,
                          error_report *error);
/* In place. */
char *trim_blanks(char *text);

/* Each fills an empty buffer with a whole pipe or file, of at most a few MiB, and gives the text in
 * it. A token comes without the blanks around it. */
MUST_CHECK char *read_text(FILE *stream, const char *name, byte_buffer *text, error_report *error);
MUST_CHECK char *read_text_file(const char *path, byte_buffer *text, error_report *error);
MUST_CHECK char *read_token_file(const char *path, byte_buffer *text, error_report *error);

/* What an AWS profile says of the transport. NULL is not set. */
typedef struct transport_profile {
    const char *ca_bundle;
    const char *max_attempts;
} transport_profile;

/* The variables for certificates and retries are AWS's, whatever the server. */
MUST_CHECK int transport_settings_load(http_settings *settings, text_pool *pool,
                                       transport_profile profile, error_report *error);

#endif
