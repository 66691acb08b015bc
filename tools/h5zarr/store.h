/* A store that the user named, seen as Zarr: keys and documents, with no HDF5 on top. */
#ifndef TOOLS_H5ZARR_STORE_H
#define TOOLS_H5ZARR_STORE_H

#include "storage/model/options.h"
#include "storage/zarr/tree.h"

typedef struct named_store {
    kv_store *keys;
    int format;
    model_options options;
    bool is_truncated; /* a truncation was cut short: the root is all that it holds */
    zarr_tree tree;    /* the root alone, until store_read_tree */
} named_store;

/* Follows a pointer file, and takes its options from HDF5_VOL_CONNECTOR. The root may be damaged.
 * The caller closes the store, after a failure too. */
MUST_CHECK int store_open(const char *name, bool writable, named_store *store, error_report *error);
kv_settings store_settings(const model_options *options, bool writable);
/* Sorts the nodes so that each group is followed by all that is below it. With `may_trust`, a
 * remote store's consolidated metadata stands in for its nodes. */
MUST_CHECK int store_read_tree(named_store *store, bool may_trust, error_report *error);
void store_close(named_store *store);

/* Opens the store, acts on it and closes it. Prints any error, and gives the exit code. */
typedef int (*store_action)(named_store *store, void *context, error_report *error);
int store_apply(const char *name, bool writable, store_action action, void *context);

#endif
