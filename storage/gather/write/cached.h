/* One write to a chunk in the cache.
 *
 * When the cache is full of what cannot be stored, the write goes through: it is stored before it
 * ends, or else undone and refused. So a failure costs only writes to the objects that it hits. */
#ifndef STORAGE_GATHER_WRITE_CACHED_H
#define STORAGE_GATHER_WRITE_CACHED_H

#include "storage/gather/cache/cache.h"

typedef struct cached_write {
    bool is_whole;     /* it will set every byte of the chunk */
    bool needs_values; /* the chunk must first hold what is stored */
    bool goes_through;
    cached_chunk *chunk;
} cached_write;

/* Makes room for a chunk of a held object, and pins it. The caller sets the first two fields. */
MUST_CHECK int cached_write_begin(cached_write *write, cached_object *object, size_t slot,
                                  error_report *error);
/* Takes the status of the write so far, and gives the final one. */
MUST_CHECK int cached_write_end(const cached_write *write, int status, error_report *error);

#endif
