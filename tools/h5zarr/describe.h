/* What h5zarr info says of a node, as the JSON that docs/h5zarr.md lays out. */
#ifndef TOOLS_H5ZARR_DESCRIBE_H
#define TOOLS_H5ZARR_DESCRIBE_H

#include "storage/zarr/node.h"

/* Adds members to `facts`, for a node that has a document or damage. */
MUST_CHECK int describe_node(const zarr_node *node, json *facts, error_report *error);

#endif
