/* The exact description of a type, for hints. docs/format-types.md has the grammar.
 * It lies among the values because an enum's description holds some. */
#ifndef STORAGE_MODEL_VALUE_TYPE_JSON_H
#define STORAGE_MODEL_VALUE_TYPE_JSON_H

#include "storage/model/type/type.h"

/* An ordinary type's description is a short string, such as "<f8". */
MUST_CHECK int type_to_json(const model_type *type, json **description, error_report *error);
MUST_CHECK int type_from_json(const json *description, model_type **type, error_report *error);

#endif
