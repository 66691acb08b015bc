/* Why an object cannot be used, and the failures that wait for a flush to report them. */
#ifndef STORAGE_MODEL_OBJECT_FAILURE_H
#define STORAGE_MODEL_OBJECT_FAILURE_H

#include "storage/model/object/object.h"

/* Fails for a damaged object, and for a dataset that could not be stored. */
MUST_CHECK int object_check_usable(const model_object *object, error_report *error);
MUST_CHECK int file_check_writable(const model_file *file, error_report *error);
MUST_CHECK int object_check_writable(const model_object *object, error_report *error);
/* Has the next flush write the object's document, if it may be changed. */
MUST_CHECK int object_touch(model_object *object, error_report *error);

/* Puts "cannot VERB PATH in STORE" before the message, and gives -1. */
int object_explain(const model_object *object, const char *verb, error_report *error);

/* Invariant 12. The running flush passes over these changes, and reports the cause. They keep
 * waiting for the next flush. Outside a flush this does nothing, since the next will try them. */
void object_hold_back(model_object *object, unsigned changes, const error_report *cause);
/* Its changes, less those that the running flush holds back. */
unsigned object_due_changes(const model_object *object);
/* Drops changes that can never be stored. The running or the next flush reports the cause. */
void object_drop_changes(model_object *object, unsigned changes, const error_report *cause);
/* Each keeps a failure that no call could report. `what` names what was not stored, or is NULL when
 * the message says so already. */
void file_defer_failure(model_file *file, const char *what, const error_report *cause);
void object_defer_failure(const model_object *object, const error_report *cause);

/* Fails with the first failure kept, and forgets all. In a flush the message names everything that
 * was not stored. */
MUST_CHECK int file_take_failures(model_file *file, error_report *error);

#endif
