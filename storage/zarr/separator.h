/* zarr-python 2's nested stores put "/" between the numbers of a chunk's key, and their documents
 * did not say so. Only the keys tell such an array from one with the usual ".". */
#ifndef STORAGE_ZARR_SEPARATOR_H
#define STORAGE_ZARR_SEPARATOR_H

#include "storage/kv/kv.h"
#include "storage/zarr/array.h"

/* Gives an array that `may_be_nested` the separator of its stored chunks, or "." if it has none.
 * For a reader of a remote store a listing may be long, or forbidden, so there the array stays
 * in doubt unless it has its first chunk. */
MUST_CHECK int zarr_find_separator(kv_store *store, const char *prefix, bool will_write,
                                   zarr_array *array, error_report *error);

#endif
