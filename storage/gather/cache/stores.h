/* What the cache knows of each store that has an open array, so that one store's delays and
 * failures need not cost another's arrays. Only on the calling thread. */
#ifndef STORAGE_GATHER_CACHE_STORES_H
#define STORAGE_GATHER_CACHE_STORES_H

#include "storage/gather/memory/list.h"
#include "storage/kv/kv.h"

typedef struct store_state {
    kv_store *store;
    bool has_latency;
    size_t arrays;
    size_t jobs;          /* in flight */
    list_link waiting;    /* dirty objects that are neither being stored nor failed, oldest first */
    unsigned outages;     /* writes in a row that failed as if a slow store were down */
    error_report failure; /* the last of those */
    struct store_state *next;
} store_state;

/* Finds or adds the store's state, and counts one more array. NULL when out of memory. */
store_state *stores_hold(kv_store *store);
/* NULL is allowed. */
void stores_release(store_state *state);
store_state *stores_first(void);

/* Records how a write ended. `failure` is NULL after a success. */
void stores_note_write(store_state *state, const error_report *failure);

#endif
