/* Attribute names as JSON keys. A reserved word, with any underscores after it, gains one more. */
#ifndef STORAGE_MODEL_FORMAT_ATTRIBUTE_KEY_H
#define STORAGE_MODEL_FORMAT_ATTRIBUTE_KEY_H

#include "common/error.h"

#include <stdbool.h>

/* Each gives a string from malloc. */
MUST_CHECK char *attribute_key_for_name(const char *name, error_report *error);
MUST_CHECK char *attribute_name_for_key(const char *key, error_report *error);
/* Whether the key belongs to a Zarr convention or to the connector, and is no HDF5 attribute. */
bool attribute_key_is_reserved(const char *key);

#endif
