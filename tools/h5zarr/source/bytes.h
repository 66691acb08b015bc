/* The bytes of one version of a file, on disk or behind a URL.
 *
 * Reads are served from pieces that are fetched ahead. All files' pieces share a bounded memory.
 * After one failure, every read of that file fails, so that none can be overlooked. */
#ifndef TOOLS_H5ZARR_SOURCE_BYTES_H
#define TOOLS_H5ZARR_SOURCE_BYTES_H

#include "storage/kv/kv.h"

/* All zeros until the file is first opened. */
typedef struct file_version {
    bool is_known;
    uint64_t size;
    kv_version version;
} file_version;

typedef struct file_bytes file_bytes;

/* `target` is a path or a URL. The version is borrowed until the close: if it is known, only that
 * one is read, and otherwise it is filled in. */
MUST_CHECK int bytes_open(const char *target, const kv_settings *settings, file_version *version,
                          file_bytes **file, error_report *error);
uint64_t bytes_size(const file_bytes *file);
/* Too few bytes is an error. A bulk read is one of elements, after which more are likely to be
 * wanted from further on. */
MUST_CHECK int bytes_read(file_bytes *file, uint64_t offset, void *bytes, size_t size, bool is_bulk,
                          error_report *error);
/* Fails if a file on disk has changed since it was first opened. Of a remote one, each read does.
 */
MUST_CHECK int bytes_confirm(file_bytes *file, error_report *error);
/* NULL is allowed. */
void bytes_close(file_bytes *file);

#endif
