/* Every node below a group, read from the nodes' own documents. */
#ifndef STORAGE_ZARR_TREE_H
#define STORAGE_ZARR_TREE_H

#include "storage/zarr/node.h"

/* A group comes before its members. Damaged nodes are included, and so is each prefix in a group
 * that holds no node. All zeros is empty. */
typedef struct zarr_tree {
    zarr_node *nodes;
    size_t count;
    size_t capacity;
} zarr_tree;

/* Fills an empty tree, a level at a time. The caller frees it, after a failure too. */
MUST_CHECK int zarr_tree_read(kv_store *store, int format, const char *prefix, zarr_tree *tree,
                              error_report *error);
/* Reads the nodes that a tree has the prefixes of, and all below them, and shows each to `visit`.
 * It keeps few documents at a time, and leaves none. */
MUST_CHECK int zarr_tree_visit(kv_store *store, int format, zarr_tree *tree,
                               int (*visit)(void *context, zarr_node *node, error_report *error),
                               void *context, error_report *error);
/* Adds a node that has only its prefix: `parent`, then `name` and a slash unless that is empty. */
MUST_CHECK int zarr_tree_add(zarr_tree *tree, const char *parent, const char *name,
                             error_report *error);
void zarr_tree_free(zarr_tree *tree);

#endif
