/* Groups, datasets and committed types. Each has one model_object, however it was reached.
 *
 * A function that gives an object gives a reference, for model_object_release. An object that no
 * link leads to stays usable until its last release, and is then removed. Every change to a
 * read-only file fails with ERROR_READ_ONLY.
 *
 * A function that takes no error report only reads memory. One that looks something up may load it
 * from the store, but changes nothing that a flush would write. */
#ifndef STORAGE_MODEL_API_OBJECT_H
#define STORAGE_MODEL_API_OBJECT_H

#include "storage/model/object/kinds.h"

/* With a NULL place the object is anonymous. Arguments are copied or retained. */
MUST_CHECK int model_group_create(model_file *file, const model_place *place,
                                  const model_properties *properties, model_object **group,
                                  error_report *error);
MUST_CHECK int model_type_commit(model_file *file, const model_place *place, model_type *type,
                                 const model_properties *properties, model_object **committed,
                                 error_report *error);

model_object *model_object_retain(model_object *object);
/* Does not flush. The last release deletes an object with no link, and the next flush reports a
 * failure of that. */
void model_object_release(model_object *object);

object_kind model_object_kind(const model_object *object);
const model_properties *model_object_properties(const model_object *object);
/* Of a dataset or a committed type. Borrowed. */
model_type *model_object_type(const model_object *object);
/* A path of hard links from the root, from malloc; NULL when there is none. */
MUST_CHECK int model_object_path(const model_object *object, char **path, error_report *error);

/* Unique in the file, nonzero and below 2^63. It stays the same when the object is moved and when
 * the file is opened again, and a later object never gets it. */
uint64_t model_object_token(const model_object *object);
MUST_CHECK int model_object_open_token(model_file *file, uint64_t token, model_object **object,
                                       error_report *error);

/* Hard links, and for a committed type its users too. */
MUST_CHECK int model_object_link_count(model_object *object, unsigned *count, error_report *error);
MUST_CHECK int model_object_adjust_link_count(model_object *object, int change,
                                              error_report *error);
/* Seconds since 1970; 0 unless times are tracked. */
int64_t model_object_change_time(const model_object *object);

/* NULL when there is none. */
const char *model_object_comment(const model_object *object);
MUST_CHECK int model_object_set_comment(model_object *object, const char *comment,
                                        error_report *error);

/* Flushes the file, then shows what other writers have stored. */
MUST_CHECK int model_object_refresh(model_object *object, error_report *error);

/* Resolving a target finds an object that has moved since, and fails with ERROR_NOT_FOUND for one
 * that was deleted. */
MUST_CHECK int model_target_of(const model_object *object, model_target *target,
                               error_report *error);
MUST_CHECK int model_target_resolve(model_file *file, const model_target *target,
                                    model_object **object, error_report *error);
/* The token that a reference shows in memory, without opening its target where that can be
 * avoided. A deleted target's token leads nowhere. */
MUST_CHECK int model_target_token(model_file *file, const model_target *target, uint64_t *token,
                                  error_report *error);

#endif
