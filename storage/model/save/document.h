/* An object's changes, applied to whatever its document is by now (invariant 6). */
#ifndef STORAGE_MODEL_SAVE_DOCUMENT_H
#define STORAGE_MODEL_SAVE_DOCUMENT_H

#include "storage/model/object/object.h"

/* The root's. It is set once, in the document that is in memory, and a save takes it from there. */
#define USER_BLOCK_HINT "user_block"

/* Each is a zarr_edit whose context is the object. It only reads the object, and gives the same
 * result when it is repeated. They apply all changes, all but the attributes, and the shape alone.
 */
MUST_CHECK int document_edit(void *context, json *document, bool existed, error_report *error);
MUST_CHECK int document_edit_hints(void *context, json *document, bool existed,
                                   error_report *error);
MUST_CHECK int document_edit_shape(void *context, json *document, bool existed,
                                   error_report *error);

/* Adds a link's creation order and encoding to a hint. */
MUST_CHECK int document_describe_link(const group_link *link, json *hint, error_report *error);
/* Says that the changes are stored, as `document`, which the object then owns. */
void document_saved(model_object *object, json *document);

#endif
