/* An object's attributes, to and from its document. Their hints are the members "attributes" and
 * "dimensions" of the object's hints. */
#ifndef STORAGE_MODEL_ATTRIBUTE_ATTRIBUTE_H
#define STORAGE_MODEL_ATTRIBUTE_ATTRIBUTE_H

#include "storage/model/object/object.h"

/* Parses the object's attributes into its set. Only the first call does work. */
MUST_CHECK int attributes_load(model_object *object, error_report *error);

/* Gives an empty attribute a type and a value, for JSON that has no hint which fits. */
MUST_CHECK int attribute_read_unhinted(model_attribute *attribute, const json *value,
                                       error_report *error);
/* Replaces the value by a scalar string, of fixed length if `is_char`. The text is escaped. */
MUST_CHECK int attribute_set_text(model_attribute *attribute, byte_view text, bool is_char,
                                  error_report *error);

/* The value as value_to_json spells it. `exact` is as for value_to_json. */
MUST_CHECK int attribute_to_json(const model_attribute *attribute, json **value, bool *exact,
                                 error_report *error);
/* Puts the bare JSON of a single element into a list for each of the attribute's axes. */
MUST_CHECK int attribute_nest_single(const model_attribute *attribute, json **value,
                                     error_report *error);
/* Encodes the set's changed attributes into its own changes. */
MUST_CHECK int attributes_encode(attribute_set *set, error_report *error);
MUST_CHECK int attribute_changes_remove(attribute_changes *changes, const char *key,
                                        error_report *error);
/* Leaves the rest of a document alone. `attributes` and `hints` are objects. `array` is a v3
 * array's whole document, for its dimension names, and NULL otherwise. */
MUST_CHECK int attribute_changes_apply(const attribute_changes *changes, json *array,
                                       json *attributes, json *hints, error_report *error);

#endif
