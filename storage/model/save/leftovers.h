/* What a crash left under a prefix (invariant 5). */
#ifndef STORAGE_MODEL_SAVE_LEFTOVERS_H
#define STORAGE_MODEL_SAVE_LEFTOVERS_H

#include "storage/model/object/object.h"

/* Looks at a prefix that the object is to have. Gives 1 if keys with no node are there, and else 0.
 * A node, or a user's file that is in the way, is ERROR_EXISTS. */
MUST_CHECK int leftovers_find(model_object *object, const char *prefix, error_report *error);
/* The same, but it deletes them. Hold an exclusive claim first, or they may be a live writer's. */
MUST_CHECK int leftovers_clear(model_object *object, const char *prefix, error_report *error);

#endif
