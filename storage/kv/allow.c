#include "storage/kv/allow.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    return allow_is_within(prefix, location) ||
           (realpath(prefix, real) && allow_is_within(real, location));
}

/* The length of the prefix to suggest. git-annex has a directory for each file, so one of those
 * would not get far. An option cannot hold a blank or a comma. */
static size_t suggested_length(const char *location)
{
    static const char ANNEX[] = "/annex/objects";
    const char *annex = strstr(location, ANNEX);
    size_t length = strcspn(location, " \t\r\n,");
    if (annex && (size_t)(annex - location) < length)
        return (size_t)(annex - location) + strlen(ANNEX);
    while (length > 1 && location[length] != '/')
        length--;
    return length;
}

int allow_check(const char *allowed, const char *location, error_report *error)
{
    char prefix[PATH_MAX];
    while (*allowed) {
        size_t length = strcspn(allowed, ",");
        if (snprintf(prefix, sizeof prefix, "%.*s", (int)length, allowed) < (int)sizeof prefix &&
            prefix_allows(prefix, location))
            return 0;
        allowed += length + (allowed[length] == ',');
    }
    return error_set(error, ERROR_INVALID,
                     "a link leads to %s, outside the source; to follow it, put \"h5zarr run "
                     "allow=%.*s --\" before the command",
                     location, (int)suggested_length(location), location);
}
