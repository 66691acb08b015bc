/* An object's attributes. An open attribute stays usable after it is renamed or deleted. */
#ifndef STORAGE_MODEL_API_ATTRIBUTE_H
#define STORAGE_MODEL_API_ATTRIBUTE_H

#include "storage/model/object/kinds.h"

/* Each that gives an attribute gives a reference, for model_attribute_release. The caller keeps
 * the object alive meanwhile. A new attribute holds zeros. */
MUST_CHECK int model_attribute_create(model_object *object, const char *name, bool utf8,
                                      const model_type_use *type, const model_space *space,
                                      model_attribute **attribute, error_report *error);
/* Gives NULL when there is none of that name. */
MUST_CHECK int model_attribute_find(model_object *object, const char *name,
                                    model_attribute **attribute, error_report *error);
MUST_CHECK int model_attribute_count(model_object *object, size_t *count, error_report *error);
/* The Nth in increasing order. Constant time while the attributes are unchanged. */
MUST_CHECK int model_attribute_at(model_object *object, model_index index, size_t position,
                                  model_attribute **attribute, error_report *error);
void model_attribute_release(model_attribute *attribute);

MUST_CHECK int model_attribute_rename(model_object *object, const char *name, const char *new_name,
                                      error_report *error);
MUST_CHECK int model_attribute_delete(model_object *object, const char *name, error_report *error);

const char *model_attribute_name(const model_attribute *attribute);
bool model_attribute_is_utf8(const model_attribute *attribute);
int64_t model_attribute_creation_order(const model_attribute *attribute);
model_type *model_attribute_type(const model_attribute *attribute);
void model_attribute_space(const model_attribute *attribute, model_space *space);
/* Gives NULL when the attribute's type is not a committed one. */
MUST_CHECK int model_attribute_committed_type(model_attribute *attribute, model_object **committed,
                                              error_report *error);

/* Every element in its stored form: packed bytes or, for a variable type, an array of byte_view.
 * What is read is borrowed until the next write, and what is written is copied. */
MUST_CHECK int model_attribute_read(model_attribute *attribute, const void **elements,
                                    error_report *error);
MUST_CHECK int model_attribute_write(model_attribute *attribute, const void *elements,
                                     error_report *error);
/* A scale's list of users may be given, and taken back, as a raw buffer: in the layout of its own
 * type, with each reference a little-endian token. That spares converting it. An empty view says
 * that there is none, and the stored form must be read. */
bool model_attribute_takes_raw(const model_attribute *attribute);
byte_view model_attribute_raw(const model_attribute *attribute);
MUST_CHECK int model_attribute_write_raw(model_attribute *attribute, const void *raw,
                                         error_report *error);
/* Whether both are another program's JSON, and the same. */
bool model_attributes_share_json(const model_attribute *a, const model_attribute *b);
/* For a copy that has just been written: where the original is another program's JSON, the copy is
 * stored as that same JSON. Otherwise it does nothing. */
MUST_CHECK int model_attribute_copy_json(const model_attribute *original, model_attribute *copy,
                                         error_report *error);

#endif
