/* A name is reserved before the first key is stored under it, until its document is. That is a
 * claim on its prefix, which is then found to hold no node, and is cleared of leftovers (invariant
 * 5). So of writers that create one name, only one stores anything. */
#ifndef STORAGE_MODEL_SAVE_RESERVATION_H
#define STORAGE_MODEL_SAVE_RESERVATION_H

#include "storage/model/object/object.h"

/* Whether the dataset is still to reserve the place that it has. */
bool reservation_is_due(const model_object *object);
/* Reserves the places of those objects that are due, as one batch. It leaves their chunks alone. */
MUST_CHECK int reservation_make_all(model_file *file, model_object *const *objects, size_t count,
                                    error_report *error);
/* Fails if that did for this object. ERROR_EXISTS is final. */
MUST_CHECK int reservation_outcome(const model_object *object, error_report *error);
/* Reserves a prefix that the object is about to take. */
MUST_CHECK int reservation_make(model_object *object, const char *prefix, error_report *error);
/* Only clears it. A node there is ERROR_EXISTS, but two writers may create the same group. */
MUST_CHECK int reservation_clear(model_object *object, const char *prefix, error_report *error);
/* Ends the reservation of its place, if it has a document by now. */
void reservation_end(const model_object *object);
/* Ends those whose objects have documents, or have gone or moved. When closing, all. */
void reservation_end_unused(model_file *file, bool closing);

#endif
