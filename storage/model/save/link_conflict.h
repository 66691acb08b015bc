/* A node hides an entry of the same name in its group's link table. So before either is first
 * stored, a writer looks whether another has stored the other kind meanwhile. The same requests
 * check the identity of the groups that it is stored in. */
#ifndef STORAGE_MODEL_SAVE_LINK_CONFLICT_H
#define STORAGE_MODEL_SAVE_LINK_CONFLICT_H

#include "storage/model/object/object.h"

/* Takes from the list each new node whose name has become a link, and each object whose place is
 * gone, and gives it its outcome. */
MUST_CHECK int link_conflict_check_nodes(model_file *file, object_list *objects,
                                         error_report *error);
/* Fails likewise for one new node. */
MUST_CHECK int link_conflict_check_node(const model_object *object, error_report *error);
/* Fails if a change to the group's links would undo another writer's in the stored table. */
MUST_CHECK int link_conflict_check_change(const model_object *group, const json *change,
                                          const json *table, error_report *error);
/* A step of a flush. Gives up, and reports, each such change, and each link whose name is taken. */
MUST_CHECK int link_conflict_check_tables(model_file *file, object_list *groups,
                                          error_report *error);

#endif
