/* A dataset's state, layout and draft, for the rest of the model. */
#ifndef STORAGE_MODEL_DATASET_INTERNAL_H
#define STORAGE_MODEL_DATASET_INTERNAL_H

#include "storage/model/hierarchy.h"

/* dataset.c, load.c, shape.c and layout.c */

/* Gives an object with one user and no link. */
MUST_CHECK model_object *dataset_build(model_file *file, const model_type_use *type,
                                       const model_space *space, const model_properties *properties,
                                       uint64_t token, error_report *error);

/* Sets the dataset's state from its document. */
MUST_CHECK int dataset_load(model_object *dataset, const json *hints, error_report *error);
MUST_CHECK int dataset_load_damaged(model_object *dataset, error_report *error);
/* Takes the shape of a document that has been read again. */
MUST_CHECK int dataset_reload(model_object *dataset, const json *document, error_report *error);
MUST_CHECK int dataset_open_chunks(model_object *dataset, error_report *error);
/* Waiting writes are lost. */
void dataset_close_chunks(model_object *dataset);
void dataset_shape_saved(dataset_state *state);
void dataset_state_clear(dataset_state *state);
/* Whether unwritten elements read as a fill value that the program gave. */
bool layout_applies_fill(const model_properties *properties);
/* A new array's document, with no hints. */
MUST_CHECK int layout_document(const model_file *file, const model_type *type,
                               const model_space *space, const model_properties *properties,
                               json **document, error_report *error);

/* draft.c */

/* From malloc. */
MUST_CHECK char *draft_prefix(const model_object *dataset, error_report *error);
/* Whether it is a draft that has been written to. */
bool draft_has_keys(const model_object *object);
/* Moves a draft, with its document, to its place, and sets `is_stored`. ERROR_EXISTS says that the
 * place is taken. Safe on a worker. */
MUST_CHECK int draft_publish(model_object *dataset, error_report *error);
/* Before a read. In a forked child, finds the chunks of a draft that the parent has published
 * since, which would otherwise read as fill. */
MUST_CHECK int draft_follow(model_object *dataset, error_report *error);
/* For an object that is now stored, and has no waiting writes. */
void draft_end(model_object *object);
/* Closes any dataset's chunks, and deletes those of a draft. */
MUST_CHECK int draft_delete(model_object *dataset, error_report *error);
/* For a dataset that is not stored and never can be. Reading or changing it fails from now on. */
void draft_abandon(model_object *dataset);
/* After a flush: removes the directory of drafts if none is left, or with `closing`. */
void drafts_tidy(model_file *file, bool closing);

#endif
