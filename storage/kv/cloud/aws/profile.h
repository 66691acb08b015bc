/* Look-ups in AWS's shared files, which are INI with nested settings.
 *
 * Each gives NULL for a setting that is missing or blank, and otherwise a string without the
 * blanks around it, which lives as long as the profiles. */
#ifndef STORAGE_KV_CLOUD_AWS_PROFILE_H
#define STORAGE_KV_CLOUD_AWS_PROFILE_H

#include "storage/kv/cloud/settings.h"

/* All zeros is empty. */
typedef struct aws_profiles {
    struct profile_entry *entries;
    size_t entry_count;
    size_t entry_capacity;
    size_t config_count; /* the first entries, which are the config file's */
    const char *unread;  /* why a file that is there counts as absent, or NULL */
    text_pool texts;
} aws_profiles;

MUST_CHECK int profiles_load(aws_profiles *profiles, error_report *error);
void profiles_free(aws_profiles *profiles);

/* A NULL `key` asks whether the profile is there. "s3.name" is a setting nested under "s3 =". */
const char *profiles_get(const aws_profiles *profiles, const char *profile, const char *key);
/* The same, from one of the two files. */
const char *profiles_get_in(const aws_profiles *profiles, bool is_config, const char *profile,
                            const char *key);
/* From a [services NAME] section. */
const char *profiles_get_service(const aws_profiles *profiles, const char *name, const char *key);

#endif
