/* Making, loading, placing and removing objects, for the rest of the model. */
#ifndef STORAGE_MODEL_OBJECT_INTERNAL_H
#define STORAGE_MODEL_OBJECT_INTERNAL_H

#include "storage/model/hierarchy.h"

/* object.c */

/* The file owns the result, which has no user, link or document. A token of 0 asks for a new one,
 * and one that is taken is changed. */
MUST_CHECK model_object *object_new(model_file *file, object_kind kind, uint64_t token,
                                    error_report *error);
void object_free(model_object *object);
/* Frees all that came from its document. */
void object_clear(model_object *object);
MUST_CHECK int file_check_writable(const model_file *file, error_report *error);
MUST_CHECK int object_check_writable(const model_object *object, error_report *error);
/* Cannot fail, since room for every object is kept in the list. */
void object_mark(model_object *object, unsigned changes);
void object_unmark(model_object *object, unsigned changes);
/* A group's extras are loaded by then. */
void object_set_link_count(model_object *object, unsigned count);
/* Whether homes lead up to the root. */
bool object_is_attached(const model_object *object);
/* Puts the object's path before the message, and gives -1. */
int object_blame(const model_object *object, const char *action, error_report *error);

/* create.c */

/* Gives an object with a document that holds its hints, and one user. It owns `document`. */
MUST_CHECK model_object *object_create(model_file *file, object_kind kind, uint64_t token,
                                       json *document, const model_properties *properties,
                                       error_report *error);
/* Links a new object and gives it to the caller; on failure, or with `failed`, frees it. */
MUST_CHECK int object_deliver(model_object *object, bool failed, const model_place *place,
                              model_object **result, error_report *error);

/* load.c */

/* Makes an object of a document, which it owns, and links it into its group, where it has one.
 * A document that cannot be understood gives a dataset whose reads fail. */
MUST_CHECK model_object *object_load(model_file *file, model_object *group, const char *name,
                                     object_storage storage, json *document, const char *damage,
                                     error_report *error);
void load_link_hint(const json *hint, group_link *link);
/* As the store has it now. */
MUST_CHECK json *object_read_document(const model_object *object, error_report *error);
/* Frees most of a stored dataset that has no user and no changes. link_target and target_seek wake
 * what they give, and whoever reaches a dataset in another way must. That takes NULL too. */
void object_sleep(model_object *dataset);
MUST_CHECK int object_wake(model_object *object, error_report *error);

/* placement.c */

/* From malloc. */
MUST_CHECK char *placement_prefix(const model_object *object, error_report *error);
MUST_CHECK char *placement_child_prefix(const model_object *group, const char *name,
                                        error_report *error);
/* Gives a node the prefix that its home calls for, and moves its keys there. */
MUST_CHECK int placement_settle(model_object *object, error_report *error);
/* Settles a node, and stores the groups above it, so that keys may be put under its prefix. */
MUST_CHECK int placement_prepare(model_object *object, error_report *error);
/* Gives up a prefix under which nothing has been put. */
void placement_leave(model_object *object);

/* removal.c */

/* Clears a prefix for an object, unless a node is there. A group shares one that it finds. */
MUST_CHECK int removal_clear_prefix(model_object *object, const char *prefix, error_report *error);
/* The first removes the document, and the second all other keys. */
MUST_CHECK int removal_unpublish(model_object *object, error_report *error);
MUST_CHECK int removal_finish(model_object *object, bool delete_keys, error_report *error);

/* document.c */

/* A zarr_edit that applies the changes of the object in `context`. */
MUST_CHECK int document_edit(void *context, json *document, bool existed, error_report *error);
/* The same for the shape alone, and for all but the attributes. */
MUST_CHECK int document_edit_shape(void *context, json *document, bool existed,
                                   error_report *error);
MUST_CHECK int document_edit_hints(void *context, json *document, bool existed,
                                   error_report *error);
/* Fails when a stored document is not this object's. */
MUST_CHECK int document_check_identity(const model_object *object, const json *document,
                                       error_report *error);
/* The reverse of load_link_hint. */
MUST_CHECK int document_describe_link(const group_link *link, json *hint, error_report *error);

/* target.c */

uint64_t token_new(model_file *file);
/* Of a node that has none stored. */
uint64_t token_from_name(const model_object *group, const char *name);
/* Borrowed. Gives NULL for an object that is gone. */
MUST_CHECK int target_seek(model_file *file, const model_target *target, model_object **object,
                           error_report *error);
MUST_CHECK int file_load_all(model_file *file, error_report *error);

#endif
