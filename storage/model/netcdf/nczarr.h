/* The records that netCDF's own Zarr driver keeps among a store's attributes. */
#ifndef STORAGE_MODEL_NETCDF_NCZARR_H
#define STORAGE_MODEL_NETCDF_NCZARR_H

#include "storage/model/attribute/set.h"

/* Each is NULL where there is none. The second is an object, by name. */
const json *nczarr_array_record(const model_object *dataset);
const json *nczarr_dimensions(const model_object *group);
/* By the declaration in this group or the nearest above it. */
bool nczarr_is_unlimited(const model_object *group, const char *name);
/* Gives NULL for any but NCZarr's numbers and characters. */
MUST_CHECK int nczarr_attribute_type(const model_attribute *attribute, const json *value,
                                     model_type **type, error_report *error);

/* NCZarr trusts its records over the nodes, so a flush keeps them true, once names are settled and
 * attributes encoded. Does nothing in any other store. */
MUST_CHECK int nczarr_update_groups(model_object *const *changed, size_t count,
                                    error_report *error);

#endif
