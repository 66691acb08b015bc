/* Storing the writes that wait in the cache: early, when room is needed, and at a flush.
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

/* Evicts until the array may add `bytes` of waiting writes. False when the cache is full of what
 * cannot be stored now. It never waits for a slow store other than the array's own. */
bool write_back_make_room(gather_array *array, uint64_t bytes);
/* Tries the array's oldest failed object again, in the background. If that is stored, the others
 * can be evicted again. */
void write_back_probe(gather_array *array);

#endif
