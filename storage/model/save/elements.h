/* Storing the writes that wait in the chunk cache. */
#ifndef STORAGE_MODEL_SAVE_ELEMENTS_H
#define STORAGE_MODEL_SAVE_ELEMENTS_H

#include "storage/model/object/object.h"

/* Stores those of these datasets as one batch. A dataset that fails keeps CHANGED_ELEMENTS, and a
 * flush then holds back its document too, if that would expose a missing chunk. */
MUST_CHECK int elements_store(model_object *const *datasets, size_t count, error_report *error);
/* Invariant 5. Readies a dataset for its new shape to be stored, or holds its document back. */
void elements_clear_growth(model_object *dataset);

#endif
