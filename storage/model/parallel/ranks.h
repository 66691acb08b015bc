/* Keeping the ranks of a parallel file in step. For any other file these do nothing. */
#ifndef STORAGE_MODEL_PARALLEL_RANKS_H
#define STORAGE_MODEL_PARALLEL_RANKS_H

#include "storage/model/object/object.h"

bool ranks_are_in_use(const model_file *file);
/* Waits for every rank. Fails on all if the status of any is negative, or any has a deferred
 * failure. */
MUST_CHECK int ranks_agree(model_file *file, int status, error_report *error);
/* Tries to store this rank's waiting elements. What fails keeps waiting, for a flush to report. */
void ranks_store_elements(model_file *file);
/* Stores the elements and waits for all ranks, so that the root rank may move or delete keys. */
MUST_CHECK int ranks_begin_change(model_file *file, error_report *error);
/* In a flush, before documents are written: every rank learns of the first failure, and holds back
 * each document that any rank does (invariant 3). Gives whether all ranks can go on. */
bool ranks_share_failures(model_file *file, bool goes_on);
/* Drops the cached chunks, so that later reads see other ranks' elements. */
void ranks_forget_chunks(model_file *file);
/* The same for one dataset, after storing this rank's writes to it. */
MUST_CHECK int ranks_sync_dataset(model_object *object, error_report *error);

#endif
