/* What reading and writing nodes share. */
#ifndef STORAGE_ZARR_NODE_INTERNAL_H
#define STORAGE_ZARR_NODE_INTERNAL_H

#include "storage/zarr/node.h"

/* Bounds the memory of requests, and is well above the number in flight. */
enum {
    BATCH_SIZE = 512
};

/* Requests that own their keys. */
typedef struct node_batch {
    kv_request *requests;
    size_t count;
} node_batch;

/* The batch must have room. Gives NULL after a failure. */
kv_request *node_batch_add(node_batch *batch, kv_operation operation, const char *prefix,
                           const char *name, void *context, error_report *error);
void node_batch_reset(node_batch *batch);
/* How many of the remaining nodes go into the next batch. */
size_t node_batch_length(size_t remaining);

/* As zarr_nodes_read, for one node of format 2 that is known to have no .zarray. */
MUST_CHECK int node_read_group(kv_store *store, zarr_node *node, error_report *error);

/* Some servers forbid every key that is not there, so such a refusal may mean only that. */
bool node_may_be_missing(const kv_store *store, const error_report *refusal);

/* Leaves a group's document its own fields alone. */
void node_remove_consolidated(json *document);

#endif
