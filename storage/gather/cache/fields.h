/* Elements of variable size that were written only in part. A chunk's mask leaves them out, and
 * the chunk has a set of written fields for each, so that other writers' fields survive. */
#ifndef STORAGE_GATHER_CACHE_FIELDS_H
#define STORAGE_GATHER_CACHE_FIELDS_H

#include "storage/gather/cache/cache.h"

/* Readies a chunk that has a mask for fields_add. The sets go with the mask. */
MUST_CHECK int fields_begin(cached_chunk *chunk, error_report *error);
void fields_add(cached_chunk *chunk, size_t element, const uint8_t *fields);
/* The element's set, or NULL unless it was written in part. */
const uint8_t *fields_of(const cached_chunk *chunk, size_t element);
/* Puts the written fields into the chunk's stored elements. The new values belong to the chunk.
 * Safe in a job. */
MUST_CHECK int fields_apply(cached_chunk *chunk, uint8_t *elements, error_report *error);

#endif
