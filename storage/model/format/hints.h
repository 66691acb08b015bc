/* The facts that only HDF5 needs, and how they are spelt in a node's document.
 *
 * A v3 array has them in its field "hdf5", and every other node in its attribute "_nc_hdf5".
 * Readers are lenient: what does not have the expected form counts as absent. */
#ifndef STORAGE_MODEL_FORMAT_HINTS_H
#define STORAGE_MODEL_FORMAT_HINTS_H

#include "storage/model/format/properties.h"
#include "storage/model/value/value.h"

#define HINTS_FIELD "hdf5"
#define HINTS_ATTRIBUTE "_nc_hdf5"

enum {
    HINTS_VERSION = 1
};

/* NULL unless there are hints of our version. */
json *hints_of(const json *document);
bool hints_are_newer(const json *document);
/* The hints, added if need be. The document then has attributes too. */
MUST_CHECK json *hints_begin(json *document, error_report *error);
/* Takes hints that say nothing out again. */
void hints_end(json *document);

/* The member, made an empty object unless it is an object. */
MUST_CHECK json *hints_member(json *object, const char *key, error_report *error);
/* Sets each member of `changes` in the member `key`, and removes those that are null there. An
 * empty result is removed too. */
MUST_CHECK int hints_merge(json *object, const char *key, const json *changes, error_report *error);
void hints_remove(json *object, const char *key);

/* The reverse of value_name_to_json. From malloc; NULL where there is no text. */
MUST_CHECK int hints_read_text(const char *escaped, char **text, error_report *error);
/* Constructors give NULL when out of memory. */
json *hints_new_token(uint64_t token);
/* 0 where there is none. */
uint64_t hints_read_token(const json *value);
uint64_t hints_parse_token(byte_view digits);
/* The same for one of a document's hints. */
uint64_t hints_token_of(const json *document, const char *key);
json *hints_new_target(const model_target *target);
MUST_CHECK int hints_read_target(const json *value, model_target *target, error_report *error);
/* Null stands for MODEL_UNLIMITED. */
json *hints_new_lengths(const uint64_t *lengths, unsigned rank);
bool hints_read_lengths(const json *value, unsigned rank, uint64_t *lengths);

/* All but the fill value, which is a standard field. `rank` is that of the chunks. */
MUST_CHECK int properties_to_json(const model_properties *properties, unsigned rank, json *object,
                                  error_report *error);
/* Fills empty properties. ERROR_CORRUPT says that they do not fit, and leaves them empty. */
MUST_CHECK int properties_from_json(const json *object, unsigned rank, model_properties *properties,
                                    error_report *error);
/* What a node with no hints has. netCDF writes only where creation order is tracked. */
model_properties properties_of_foreign_node(void);

#endif
