/* Invariant 7: keeps current the consolidated metadata of each group above a node that changes. */
#ifndef STORAGE_MODEL_SAVE_CONSOLIDATION_H
#define STORAGE_MODEL_SAVE_CONSOLIDATION_H

#include "storage/model/object/object.h"

/* The hint of a Zarr 2 root that was made with consolidated metadata, so that it may be withdrawn.
 */
#define KEEPS_CONSOLIDATED "consolidated"

bool consolidation_is_kept(const model_object *group);

/* These come before the change to the node `name` in `group`, and change the store at once. */
MUST_CHECK int consolidation_before_delete(model_object *group, const char *name,
                                           error_report *error);
MUST_CHECK int consolidation_before_move(model_object *group, const char *name, model_object *to,
                                         error_report *error);
MUST_CHECK int consolidation_before_shrink(model_object *dataset, error_report *error);
/* For when the first of those found no room: has the metadata rebuilt, and withdraws it until then
 * if it can. */
void consolidation_invalidate(model_object *group);
/* Sends readers of a v3 group to its nodes, until the next update. False if that changed nothing.
 */
bool consolidation_withdraw(model_object *group);

/* Reads the versions above objects whose documents are about to be written. */
MUST_CHECK int consolidation_before_writes(model_file *file, model_object *const *objects,
                                           size_t count, error_report *error);
/* Notes a document that was written. `name` is "" for the group's own. */
void consolidation_note(model_object *group, const char *name, const json *document);
/* Stores all that was noted. It goes on after a failure, and gives the first. */
MUST_CHECK int consolidation_update(model_file *file, error_report *error);

#endif
