/* Writing the documents of nodes. */
#ifndef STORAGE_MODEL_SAVE_NODE_H
#define STORAGE_MODEL_SAVE_NODE_H

#include "storage/model/object/object.h"

/* As zarr_nodes_write, but only the root rank of a parallel file sends requests. A NULL prefix
 * stands for a failed allocation. */
void nodes_send(const model_file *file, zarr_write *writes, size_t count);
/* Stores all changes to these documents, as one batch. Each object gets its own outcome. */
MUST_CHECK int nodes_write(model_file *file, model_object *const *objects, size_t count,
                           error_report *error);
/* Stores part of an object's changes now. The next flush writes them again. */
MUST_CHECK int node_write_early(model_object *object, zarr_edit edit, error_report *error);

/* After a failure in a flush, tells whether the whole store has stopped answering. Trying each
 * remaining object would then wait out a time-out for each. */
bool file_store_is_down(model_file *file);

/* The three outcomes of a write. Here the object takes over the document, and consolidated metadata
 * will list `entry`: the same document, or in Zarr 3 an array's as a printed leaf. */
void node_stored(model_object *object, json *document, const json *entry);
/* The next flush tries again. */
void node_failed(model_object *object, const error_report *cause);
/* The write can never succeed. A dataset that was not stored before becomes LIFE_FAILED. */
void node_refused(model_object *object, const error_report *cause);

#endif
