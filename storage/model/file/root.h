/* The top of a store: reading it, making it, and removing all that it holds. */
#ifndef STORAGE_MODEL_FILE_ROOT_H
#define STORAGE_MODEL_FILE_ROOT_H

#include "storage/model/object/object.h"

/* Finds the store's format, and loads its root. */
MUST_CHECK int root_open(model_file *file, error_report *error);
/* Makes an empty store, in place of one that is there if `truncate` allows. */
MUST_CHECK int root_create(model_file *file, bool truncate, const model_properties *properties,
                           error_report *error);
/* Removes every key of the store. */
MUST_CHECK int root_delete(model_file *file, error_report *error);
/* A truncation that a crash cut short leaves an empty root, and a writer removes the rest. */
bool root_is_truncated(const model_file *file);
MUST_CHECK int root_finish_truncation(model_file *file, error_report *error);

#endif
