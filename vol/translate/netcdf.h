/* What netCDF is shown in place of things that crash it or that it refuses. A native file gets no
 * such help, and other callers see these things as they are. */
#ifndef VOL_TRANSLATE_NETCDF_H
#define VOL_TRANSLATE_NETCDF_H

#include "storage/model/model.h"

/* `owner` is the dataset, or the attribute's object. netCDF takes a float16 for a string, so the
 * caller then gets float32. */
bool netcdf_needs_float32(const model_object *owner, const model_type *type);
/* netCDF writes pointers into a dataset of fixed strings, and copies its fill value into a pointer.
 * So the caller gets strings of variable length, and no fill value. */
bool netcdf_needs_variable_text(const model_object *dataset);
/* One attribute of several axes makes netCDF refuse all of an object's. */
void netcdf_flatten(model_space *attribute_space);

#endif
