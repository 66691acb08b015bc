/* A new dataset is staged, and then committed or aborted. Its chunks are stored first, where no
 * reader finds them. The commit stores its document, which makes all of it visible in one step.
 *
 * Where the store moves a prefix cheaply, and one process writes, the chunks are staged under a
 * private prefix. The commit adds the document and moves both to their place. Elsewhere they are
 * staged in place, under a reservation. Either way, of two processes that create one name, neither
 * can touch the other's chunks. */
#ifndef STORAGE_MODEL_SAVE_STAGING_H
#define STORAGE_MODEL_SAVE_STAGING_H

#include "storage/model/object/object.h"

/* Chooses where a new dataset will be staged. `group` is the one that it goes into, or NULL. */
void staging_choose(model_object *dataset, const model_object *group);
/* Before the first write to its elements. */
void staging_begin(model_object *dataset);
/* Before these datasets' chunks are stored: reserves the names of those that are staged in place,
 * and gives up each that another writer has taken. Leaves in the list those that may be stored. */
MUST_CHECK int staging_check_conflicts(model_file *file, object_list *datasets,
                                       error_report *error);
/* Stores the documents of objects whose chunks are stored, staged or not, as one batch. Overwrites
 * the list. Each object gets its own outcome, perhaps only in staging_wait. */
MUST_CHECK int staging_commit(model_file *file, model_object **objects, size_t count,
                              error_report *error);
/* Waits for the commits that run in the background. */
void staging_wait(model_file *file);
/* Drops the dataset's waiting writes, and deletes what lies under its private prefix. */
MUST_CHECK int staging_abort(model_object *dataset, error_report *error);

/* Before a read. In a forked child, finds the chunks of a dataset that the parent has committed
 * since, which would otherwise read as fill. */
MUST_CHECK int staging_follow_parent(model_object *dataset, error_report *error);
/* Removes the file's private prefix once no dataset is staged there, or when it closes. */
void staging_clean(model_file *file, bool closing);

#endif
