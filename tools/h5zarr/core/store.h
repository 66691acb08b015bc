/* A store that the user named, seen as Zarr: keys and documents, with no HDF5 on top. */
#ifndef TOOLS_H5ZARR_CORE_STORE_H
#define TOOLS_H5ZARR_CORE_STORE_H

#include "storage/model/options/options.h"
#include "storage/zarr/root.h"
#include "storage/zarr/tree.h"

typedef struct named_store {
    kv_store *keys;
    model_options options;
    zarr_root root;    /* may be damaged */
    bool is_truncated; /* a truncation was cut short: only the root counts */
    zarr_tree tree;    /* empty until store_read_tree */
} named_store;

/* Opens the store, with the options of HDF5_VOL_CONNECTOR, acts on it, and closes it. It holds
 * HDF5's file lock meanwhile. */
typedef int (*store_action)(named_store *store, void *context, error_report *error);
MUST_CHECK int store_apply(const char *name, kv_mode mode, store_action action, void *context,
                           error_report *error);

/* Sorts the nodes so that each group is followed by all that is below it. With `may_trust`, the
 * consolidated metadata stands in for the nodes where requests are slow. */
MUST_CHECK int store_read_tree(named_store *store, bool may_trust, error_report *error);

#endif
