/* Giving a new array smaller chunks, once its elements of variable size prove far larger than the
 * first ones. That is possible while all of them are still in the cache. */
#ifndef STORAGE_GATHER_CACHE_RECUT_H
#define STORAGE_GATHER_CACHE_RECUT_H

#include "storage/gather/array.h"

/* Whether the array is still so small that storing its complete chunks would gain little. */
bool recut_is_worth_waiting_for(const gather_array *array);

#endif
