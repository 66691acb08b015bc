/* Creation property lists as the model's properties, and back. A list reads back as it would from
 * a native file, and whatever we cannot honour is refused. */
#ifndef VOL_TRANSLATE_PROPERTIES_PROPERTIES_H
#define VOL_TRANSLATE_PROPERTIES_PROPERTIES_H

#include "storage/model/model.h"

#include <hdf5.h>

typedef enum properties_kind {
    PROPERTIES_OF_FILE, /* kept by the root group, along with its own */
    PROPERTIES_OF_GROUP,
    PROPERTIES_OF_TYPE,
    PROPERTIES_OF_DATASET, /* dataset/properties.h adds the layout and fill value */
} properties_kind;

/* Fills `properties`, for properties_clear. A failure leaves them empty. */
MUST_CHECK int properties_from_hdf5(properties_kind kind, hid_t list, model_properties *properties,
                                    error_report *error);
/* A new list, which the caller closes. */
MUST_CHECK int properties_to_hdf5(properties_kind kind, const model_properties *properties,
                                  hid_t *list, error_report *error);

/* Settings are the creation properties that tune HDF5's own file format. They change nothing in a
 * store. Those that are not at their default are kept by name, so that they read back. */
MUST_CHECK int settings_add(model_properties *properties, const char *name, uint64_t value,
                            error_report *error);
/* Gives `absent` when there is none of that name. */
uint64_t settings_find(const model_properties *properties, const char *name, uint64_t absent);
/* Of a file. 0 unless its space strategy is the paged one. */
uint64_t settings_page_size(const model_properties *properties);

#endif
