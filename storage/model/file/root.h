/* The top of a store: reading it, making it, and removing its keys. */
#ifndef STORAGE_MODEL_FILE_ROOT_H
#define STORAGE_MODEL_FILE_ROOT_H

#include "storage/model/format/contents.h"
#include "storage/model/object/object.h"

/* Finds the store's format, and loads its root. */
MUST_CHECK int root_open(model_file *file, error_report *error);
/* The same for files with no communicator, whose requests overlap. Sets the flag of each success.
 */
void root_open_all(model_file *const *files, size_t count, bool *is_open);
/* Makes an empty store, in place of one that is there if `truncate` allows. */
MUST_CHECK int root_create(model_file *file, bool truncate, const model_properties *properties,
                           error_report *error);
/* Sorts all keys. Fails as contents_read_root does. The caller frees them, after a failure too. */
MUST_CHECK int root_read_contents(kv_store *store, store_contents *contents, error_report *error);
/* Removes every key that is the store's. */
MUST_CHECK int root_delete(model_file *file, const store_contents *contents, error_report *error);
/* A truncation that a crash cut short leaves an empty root, and a writer removes the rest. */
bool root_is_truncated(const model_file *file);
MUST_CHECK int root_finish_truncation(model_file *file, error_report *error);

/* root_place.c */

typedef struct root_place {
    bool is_top;     /* no group lies above it */
    kv_store *outer; /* or NULL. Close it once the store is open, which then has its connections. */
} root_place;

/* Invariant 7: fails, and names the store to open instead, where consolidated metadata above the
 * name would miss our changes. Fills an empty place, after a failure too. */
MUST_CHECK int root_check_place(const char *name, bool creating, const model_options *options,
                                root_place *place, error_report *error);
/* The same for a store that is open, and whose root has this document. */
MUST_CHECK int root_check_open_place(const model_file *file, const json *document,
                                     error_report *error);
/* Gives a new root the hints that tell this store from any other, and where it was made. */
MUST_CHECK int root_stamp(model_file *file, error_report *error);

#endif
