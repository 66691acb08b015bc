/* A chunk's waiting writes as a list of spans with their elements, oldest first. It takes about the
 * room of what was written, where the chunk's bytes and mask take that of the whole chunk. */
#ifndef STORAGE_GATHER_CACHE_LOG_H
#define STORAGE_GATHER_CACHE_LOG_H

#include "storage/gather/cache/cache.h"
#include "storage/gather/plan/span.h"

/* Gives the place where the caller must put the span's elements, packed; or NULL. */
uint8_t *log_add(cached_chunk *chunk, const element_span *span, error_report *error);
/* Visits each run of written elements, until a visit gives true. Runs may overlap. These two are
 * safe in a job. */
bool log_visit(const cached_chunk *chunk, run_visitor visit, void *context);
void log_apply(const cached_chunk *chunk, uint8_t *elements);

#endif
