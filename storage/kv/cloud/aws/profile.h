/* Look-ups in the environment and in AWS's shared files, which are INI with nested settings.
 *
 * Each gives NULL for a setting that is missing or blank, and otherwise a string without the
 * blanks around it, which lives as long as the profiles. Running out of memory gives NULL too and
 * sets `exhausted`, so that many look-ups need one check. */
#ifndef STORAGE_KV_CLOUD_AWS_PROFILE_H
#define STORAGE_KV_CLOUD_AWS_PROFILE_H

#include "common/buffer.h"

#include <stdbool.h>
#include <stdio.h>

/* All zeros is empty. */
typedef struct aws_profiles {
    struct profile_entry *entries;
    size_t entry_count;
    size_t entry_capacity;
    char **strings;
    size_t string_count;
    size_t string_capacity;
    bool exhausted;
} aws_profiles;

MUST_CHECK int profiles_load(aws_profiles *profiles, error_report *error);
void profiles_free(aws_profiles *profiles);

const char *profiles_variable(aws_profiles *profiles, const char *name);
/* A NULL `key` asks whether the profile is there. "s3.name" is a setting nested under "s3 =". */
const char *profiles_get(const aws_profiles *profiles, const char *profile, const char *key);
/* From a [services NAME] section. */
const char *profiles_get_service(const aws_profiles *profiles, const char *name, const char *key);
/* Takes over a malloc'd string, or NULL from a failed allocation. */
const char *profiles_keep(aws_profiles *profiles, char *text);

/* Each fills an empty buffer with a whole pipe or file, of at most a few MiB, and gives the text in
 * it. A token comes without the blanks around it. */
MUST_CHECK char *read_text(FILE *stream, const char *name, byte_buffer *text, error_report *error);
MUST_CHECK char *read_token_file(const char *path, byte_buffer *text, error_report *error);

#endif
