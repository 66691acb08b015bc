/* A group's link table, which is a node to Zarr. */
#ifndef TOOLS_H5ZARR_CORE_LINK_TABLE_H
#define TOOLS_H5ZARR_CORE_LINK_TABLE_H

#include "storage/zarr/node.h"

/* By name, or NULL for any other node. Those that are arrays are virtual or external datasets. */
const json *link_table_entries(const zarr_node *node);
/* The path of one, from malloc. */
MUST_CHECK char *link_table_path(const zarr_node *node, const json *entry, error_report *error);

#endif
