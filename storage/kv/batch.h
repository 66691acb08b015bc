/* Processes that write side by side to a store whose writers otherwise take turns.
 *
 * Each holds its puts in memory. One reserves room for all of them, each writes its own share, and
 * the first then makes them all count. The callers pass the numbers and bytes between the steps.
 * From the reservation to the commit, no process may wait for any other request to the store. */
#ifndef STORAGE_KV_BATCH_H
#define STORAGE_KV_BATCH_H

#include "storage/kv/kv.h"

typedef struct kv_batch kv_batch;

typedef struct kv_batch_steps {
    /* From now on, unconditional puts succeed at once, with no version, and are not yet stored. */
    int (*hold)(kv_store *store, error_report *error);
    /* Ends that, and gives the puts with the room that they need. NULL stands for none. */
    kv_batch *(*take)(kv_store *store, uint64_t *size);
    /* Shares follow each other from `start`. Unless this fails, the same thread must commit. */
    int (*reserve)(kv_store *store, uint64_t size, uint64_t *start, error_report *error);
    /* Appends a receipt, which is a whole number of 64-bit words. */
    int (*write)(kv_store *store, kv_batch *batch, uint64_t start, byte_buffer *receipt,
                 error_report *error);
    /* With no receipts, it gives the reservation up. */
    int (*commit)(kv_store *store, const byte_buffer *receipts, size_t count, error_report *error);
    void (*free)(kv_batch *batch);
} kv_batch_steps;

/* NULL for a store whose writers need none. */
const kv_batch_steps *kv_batch_steps_of(const kv_store *store);

#endif
