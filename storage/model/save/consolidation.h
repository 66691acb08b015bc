/* Invariant 7: withdraws the consolidated metadata of each group above a node before that changes,
 * and restores it at the close. */
#ifndef STORAGE_MODEL_SAVE_CONSOLIDATION_H
#define STORAGE_MODEL_SAVE_CONSOLIDATION_H

#include "storage/model/object/object.h"

/* The hint of a Zarr 2 root that was made with consolidated metadata. */
#define KEEPS_CONSOLIDATED "consolidated"

/* Marks the document of a new root as having withdrawn it. */
MUST_CHECK int consolidation_start(model_file *file, json *document, error_report *error);

/* Comes before the documents of these objects, or their link tables, are written. One above which
 * it cannot be withdrawn is held back, and leaves the list. */
MUST_CHECK int consolidation_before_writes(model_file *file, object_list *objects,
                                           error_report *error);
/* The same for a new group's first document, which costs no request after the first. */
MUST_CHECK int consolidation_before_group(model_object *group, error_report *error);
/* For when chunks are about to be stored, and a document may follow. The metadata lies last in an
 * archive, so withdrawing it first lets the chunks take its place, and leaves no hole. In a bucket,
 * a claim costs no request if it goes with the lease that the chunks need. */
void consolidation_before_chunks(const model_object *dataset);
/* Comes before any other change to the node `name` in `group`, or to what lies below it: a delete,
 * a shrink, or either end of a move. */
MUST_CHECK int consolidation_before_change(model_object *group, const char *name,
                                           error_report *error);

/* Notes a document that was written. `name` is "" for the group's own. NULL says that a write may
 * or may not have landed. */
void consolidation_note(model_object *group, const char *name, const json *document);
/* Ends a flush. The last one restores the metadata. It goes on after a failure, and gives the
 * first. */
MUST_CHECK int consolidation_after_writes(model_file *file, bool is_last, error_report *error);

#endif
