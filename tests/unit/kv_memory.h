/* A store in this process's memory, under one lock. */
#ifndef TESTS_UNIT_KV_MEMORY_H
#define TESTS_UNIT_KV_MEMORY_H

#include "storage/kv/kv.h"

MUST_CHECK int kv_open_memory(kv_store **store, error_report *error);
/* One that holds its writes back: a flush copies its objects to a second store. */
MUST_CHECK int kv_open_buffering(kv_store **store, error_report *error);

/* The store in which other processes would find its objects. NULL for a store of another kind. */
kv_store *memory_published(kv_store *store);
/* Makes a step of a buffering store fail from now on. */
typedef enum memory_step {
    MEMORY_NO_STEP,
    MEMORY_FLUSH,
    MEMORY_CLOSE
} memory_step;
void memory_set_failing(kv_store *store, memory_step step);

#endif
