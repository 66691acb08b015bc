/* What h5zarr info says of a store, as the JSON that docs/h5zarr.md lays out. */
#ifndef TOOLS_H5ZARR_DESCRIBE_H
#define TOOLS_H5ZARR_DESCRIBE_H

#include "core/store.h"

/* Reads the store's tree, and adds members to `facts`. */
MUST_CHECK int describe_store(named_store *store, json *facts, error_report *error);

#endif
