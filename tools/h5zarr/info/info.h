/* What `h5zarr info` tells of a store. Its facts are the JSON object that docs/h5zarr.md lays out.
 */
#ifndef TOOLS_H5ZARR_INFO_INFO_H
#define TOOLS_H5ZARR_INFO_INFO_H

#include "core/store.h"

/* Reads the store's tree, and adds members to `facts`. */
MUST_CHECK int info_describe(named_store *store, json *facts, error_report *error);
/* After that, lists the store, and adds "objects" and "stored_bytes" to it and to each node. */
MUST_CHECK int info_add_sizes(const named_store *store, json *facts, error_report *error);

void info_print(const json *facts);
/* The tree alone. */
void info_print_nodes(const json *facts);

#endif
