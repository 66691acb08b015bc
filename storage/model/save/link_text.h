/* The text of a large link table, as this writer knows it. While the store holds just that, a flush
 * compares and copies it, and parses none of it. */
#ifndef STORAGE_MODEL_SAVE_LINK_TEXT_H
#define STORAGE_MODEL_SAVE_LINK_TEXT_H

#include "storage/model/object/object.h"

/* Of its zarr.json or .zattrs. Empty for a small table, or when out of memory. */
byte_view link_text_of(const model_object *group);
/* That text with the group's changes. It stays empty where they need the parsed table. */
void link_text_edit(const model_object *group, byte_buffer *edited);
/* Once the store has the edited text: takes that over, and makes the table agree with it. */
MUST_CHECK int link_text_adopt(model_object *group, byte_buffer *edited, error_report *error);

#endif
