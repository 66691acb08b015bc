/* Reading and writing an open file at an offset, to the last byte, as fast from one address as from
 * any other. */
#ifndef STORAGE_KV_LOCAL_FILE_H
#define STORAGE_KV_LOCAL_FILE_H

#include "storage/kv/kv.h"

/* Too few bytes is an error. */
MUST_CHECK int local_file_read(int file, uint64_t offset, const kv_destination *into, size_t count,
                               error_report *error);
/* A part with no data is zeros, which become a hole where the file system has those. */
MUST_CHECK int local_file_write(int file, uint64_t offset, const byte_view *parts, size_t count,
                                error_report *error);
enum {
    LOCAL_MOST_PARTS = 15
};
/* Cuts bytes into parts for that, with no data for long runs of zeros, and counts them. So a chunk
 * that is filled bit by bit costs no more than what it holds so far. */
size_t local_file_find_holes(byte_view bytes, byte_view parts[LOCAL_MOST_PARTS]);
/* A version that changes when any of at most five numbers does. */
kv_version local_file_version(const uint64_t *numbers, size_t count);

#endif
