/* The creation properties that tune HDF5's own file format. They change nothing in a store, and are
 * kept by name so that they read back. */
#ifndef VOL_TRANSLATE_PROPERTIES_SETTINGS_H
#define VOL_TRANSLATE_PROPERTIES_SETTINGS_H

#include "vol/translate/properties/properties.h"

/* Adds those of the list that are not at their default. */
MUST_CHECK int settings_from_hdf5(properties_kind kind, hid_t list, model_properties *properties,
                                  error_report *error);
/* Sets them in a list that holds the defaults. */
MUST_CHECK int settings_to_hdf5(properties_kind kind, const model_properties *properties,
                                hid_t list, error_report *error);

MUST_CHECK int settings_add(model_properties *properties, const char *name, uint64_t value,
                            error_report *error);
/* Gives `absent` when there is none of that name. */
uint64_t settings_find(const model_properties *properties, const char *name, uint64_t absent);
/* Of a file. 0 unless its space strategy is the paged one. */
uint64_t settings_page_size(const model_properties *properties);

#endif
