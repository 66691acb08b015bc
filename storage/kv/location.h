/* OLD names, until their callers have moved to resolver/resolver.h. */
#ifndef STORAGE_KV_LOCATION_H
#define STORAGE_KV_LOCATION_H

#include "storage/kv/local_path.h"

typedef enum {
    LOCATION_MISSING,
    LOCATION_DIRECTORY,
    LOCATION_URL,
    LOCATION_FILE
} location_kind;

typedef struct location_info {
    location_kind kind;
    char *target;
    bool through_pointer;
} location_info;

int location_inspect(const char *name, location_info *info, error_report *error);
int location_make_directory(const char *path, bool exclusive, error_report *error);
int location_check_writable(const char *directory, error_report *error);
int resolver_explain(const char *verb, const char *name, error_report *error);
void resolver_mark(const char *name);
#define location_explain resolver_explain
#define location_mark resolver_mark
#define location_remove local_path_remove

#endif
