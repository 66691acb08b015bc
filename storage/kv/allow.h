/* The option allow=: where data may be taken from, outside the store that names it.
 *
 * A location is a file's absolute path with its links resolved, or a URL as allow_tidy gives it.
 * `allowed` is prefixes joined by ',', as a user typed them. */
#ifndef STORAGE_KV_ALLOW_H
#define STORAGE_KV_ALLOW_H

#include "common/error.h"

#include <stdbool.h>

/* What follows "://", or NULL where the name does not begin with a scheme. */
const char *allow_skip_scheme(const char *name);
/* Spells a path or URL in one way, from malloc: with no "." or "..", with no empty name but inside
 * a bucket's key, with the scheme's usual name, and with a file: URL as a path. An HTTP URL loses
 * its query and has its escapes decoded, and so has any other URL if `is_escaped`. A URL with a
 * user's name is refused.
 *
 * It looks only at the text, so a path is no location until its links are resolved. */
MUST_CHECK char *allow_tidy(const char *name, bool is_escaped, error_report *error);

/* Whether a location is the prefix, or lies below it. Only whole names match. */
bool allow_is_within(const char *prefix, const char *location);
/* For a link in a source of h5zarr, and for a chunk's reference. Each error gives an option that
 * would do. */
MUST_CHECK int allow_check(const char *allowed, const char *location, error_report *error);
MUST_CHECK int allow_check_reference(const char *allowed, const char *location,
                                     error_report *error);

#endif
