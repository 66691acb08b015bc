/* The text of URLs. */
#ifndef STORAGE_KV_HTTP_URL_H
#define STORAGE_KV_HTTP_URL_H

#include "common/buffer.h"

#include <stdbool.h>

enum {
    ORIGIN_SIZE = 320
};

/* Appends text escaped as signatures spell it, so that libcurl has nothing left to normalise. */
MUST_CHECK int url_escape(byte_buffer *url, const char *text, bool keep_slashes,
                          error_report *error);
/* Appends the names in `size` bytes of a URL's path, each with a '/' after it. Stray slashes and
 * "." fall away, and ".." is refused. */
MUST_CHECK int url_tidy_path(const char *path, size_t size, byte_buffer *tidy, error_report *error);
/* The scheme, host and port, which are safe to show. Gives `origin`. */
const char *url_origin(const char *url, char origin[ORIGIN_SIZE]);

#endif
