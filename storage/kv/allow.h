/* The option allow=: where data may be taken from, outside the store that names it. */
#ifndef STORAGE_KV_ALLOW_H
#define STORAGE_KV_ALLOW_H

#include "common/error.h"

#include <stdbool.h>

/* Whether a location is the prefix, or lies below it. Only whole names match. */
bool allow_is_within(const char *prefix, const char *location);
/* `allowed` is prefixes joined by ','. `location` is a file's absolute path, with its links
 * resolved. The error gives an option that would do. */
MUST_CHECK int allow_check(const char *allowed, const char *location, error_report *error);

#endif
