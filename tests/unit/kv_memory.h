/* A store in this process's memory, under one lock. */
#ifndef TESTS_UNIT_KV_MEMORY_H
#define TESTS_UNIT_KV_MEMORY_H

#include "storage/kv/kv.h"

MUST_CHECK int kv_open_memory(kv_store **store, error_report *error);
/* One that holds its writes back: a flush copies its objects to a second store. */
MUST_CHECK int kv_open_buffering(kv_store **store, error_report *error);

/* The store in which other processes would find its objects. NULL for a store of another kind. */
kv_store *memory_published(kv_store *store);
/* Makes the flushes of a buffering store fail. */
void memory_set_failing(kv_store *store, bool is_failing);

#endif
