/* The head of a local root: its zarr.json, less consolidated metadata that nobody has asked for. */
#ifndef STORAGE_ZARR_HEAD_H
#define STORAGE_ZARR_HEAD_H

#include "storage/kv/kv.h"

/* Turns a get of the root into one of its first bytes. */
void zarr_head_plan(kv_request *get);
/* Reads on after such a get, until the body is enough for holder_split. Does nothing for another
 * request. A failure is in the request's status. */
void zarr_head_complete(kv_store *store, kv_request *get);

#endif
