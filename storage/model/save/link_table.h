/* Storing the links that are no Zarr node. Soft links, external links, aliases and committed types
 * are in their group's link table, the attributes of its child `_hdf5`. Placeholders are in their
 * group's hints. */
#ifndef STORAGE_MODEL_SAVE_LINK_TABLE_H
#define STORAGE_MODEL_SAVE_LINK_TABLE_H

#include "storage/model/object/object.h"

/* Has the next flush store a link as it is now, or remove it. The second does nothing for a node.
 */
MUST_CHECK int link_table_record(const group_link *link, error_report *error);
MUST_CHECK int link_table_erase(const group_link *link, error_report *error);
/* Hands the changes of a committed type or a placeholder to its group. */
MUST_CHECK int link_table_embed(model_object *object, error_report *error);
/* Each group gets its own outcome, as failure.h describes. */
MUST_CHECK int link_tables_write(model_file *file, model_object *const *groups, size_t count,
                                 error_report *error);

#endif
