/* Writes that wait in the cache, and storing them: early, when room is needed, and at a flush.
 *
 * An object that could not be stored is failed. It keeps its writes, and is not evicted again
 * until a flush, or until its array shows signs of recovery. */
#ifndef STORAGE_GATHER_WRITE_WRITE_BACK_H
#define STORAGE_GATHER_WRITE_WRITE_BACK_H

#include "storage/gather/write/job.h"

/* Starts storing a dirty object that has no job in flight. With no group, in the background. */
void write_back(write_group *group, cached_object *object);
/* Stores a held object's waiting writes, if it has any, before it returns. */
MUST_CHECK int write_back_now(cached_object *object, error_report *error);
/* Starts storing a waiting object in the background, if all of it has been written and that is
 * likely to pay. */
void write_back_early(cached_object *object);
/* The same for each object of the array that waits. */
void write_back_all_early(gather_array *array);

/* One write to a chunk in the cache. When the cache is full of what cannot be stored, the write
 * goes through: it is stored before it ends, or else undone and refused. So a failure costs only
 * writes to the objects that it hits. */
typedef struct cached_write {
    bool is_whole;        /* it will set every byte of the chunk */
    bool needs_values;    /* the chunk must first hold what is stored */
    size_t compact_bytes; /* unless 0, it adds so many to the chunk's compact form instead */
    bool goes_through;
    cached_chunk *chunk;
} cached_write;

/* Makes room for a chunk of a held object, and pins it. The caller sets the first three fields. */
MUST_CHECK int cached_write_begin(cached_write *write, cached_object *object, size_t slot,
                                  error_report *error);
/* Takes the status of the write so far, and gives the final one. */
MUST_CHECK int cached_write_end(const cached_write *write, int status, error_report *error);

#endif
