/* How each format spells consolidated metadata. Does no I/O.
 *
 * The "holder" is the object whose member "metadata" has the entries: v3's "consolidated_metadata",
 * or all of v2's .zmetadata. */
#ifndef STORAGE_ZARR_CONSOLIDATED_FORM_H
#define STORAGE_ZARR_CONSOLIDATED_FORM_H

#include "storage/zarr/consolidated.h"

/* With no entries. NULL when out of memory. */
json *holder_new(int format);
/* A string in place of the holder is the nonce of withdrawn metadata. */
consolidated_version holder_version(const json *holder);
/* Takes the entries out of the holder. NULL when out of memory, which v3 needs none of. */
MUST_CHECK json *holder_take_entries(json *holder, int format);
/* Adds or replaces entries, and removes those that are null. `lacks_group` becomes true, and the
 * holder is then of no use, where one's group has no entry. */
MUST_CHECK int holder_put_entries(json *holder, int format, const json *entries, bool *lacks_group,
                                  error_report *error);
void holder_remove_tree(json *holder, const char *path);
/* An array's zarr.json or .zarray, or NULL. */
MUST_CHECK int holder_find_array(json *holder, int format, const char *path, json **document,
                                 error_report *error);

#endif
