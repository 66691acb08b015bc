/* What a name that a program gives stands for, outside any store. Never uses the network. */
#ifndef STORAGE_KV_LOCATION_H
#define STORAGE_KV_LOCATION_H

#include "common/error.h"

#include <stdbool.h>

typedef enum location_kind {
    LOCATION_MISSING,
    LOCATION_DIRECTORY,
    LOCATION_URL,
    LOCATION_FILE, /* any other file, and no pointer file */
} location_kind;

typedef struct location_info {
    location_kind kind; /* of the target */
    char *target;       /* malloc'd: the name itself, or where its pointer file leads */
    bool through_pointer;
} location_info;

MUST_CHECK int location_inspect(const char *name, location_info *info, error_report *error);
bool location_is_url(const char *name);
/* Puts "cannot VERB NAME" before an error, without a URL's password or query. Gives -1. */
int location_explain(const char *verb, const char *name, error_report *error);

/* Writes a pointer file: the HDF5 signature, then `target`. It replaces only a pointer file, and
 * refuses a URL with a password or a query. */
MUST_CHECK int location_write_pointer(const char *file, const char *target, error_report *error);

/* `exclusive` fails with ERROR_EXISTS where the directory is there already. */
MUST_CHECK int location_make_directory(const char *path, bool exclusive, error_report *error);
/* Removes a regular file or an empty directory. */
MUST_CHECK int location_remove(const char *path, error_report *error);
/* Fails, with the errno code, unless this process may write into the directory. */
MUST_CHECK int location_check_writable(const char *directory, error_report *error);
/* Sets the extended attribute that lets netCDF open a directory, where that is possible. */
void location_mark(const char *directory);

#endif
