/* Attributes that netCDF, NCZarr and xarray spell in their own ways. */
#ifndef STORAGE_MODEL_ATTRIBUTE_CONVENTION_H
#define STORAGE_MODEL_ATTRIBUTE_CONVENTION_H

#include "storage/model/object/object.h"

/* The bookkeeping attributes, in which dimension scales and netCDF record dimensions. */
#define SCALE_CLASS "CLASS"
#define SCALE_NAME "NAME"
#define SCALE_USERS "REFERENCE_LIST"
#define SCALES_ATTACHED "DIMENSION_LIST"
#define AXIS_LABELS "DIMENSION_LABELS"
#define NETCDF_ID "_Netcdf4Dimid"
#define NETCDF_AXES "_Netcdf4Coordinates"

#define SCALE_CLASS_VALUE "DIMENSION_SCALE"
#define FILL_VALUE "_FillValue"
#define NETCDF_PROPERTIES "_NCProperties"
#define NETCDF_CLASSIC "_nc3_strict"

bool attribute_is_bookkeeping(const char *name);
/* By CF's conventions. */
bool attribute_has_variable_type(const char *name);
/* These two need the object's attributes loaded. */
bool attribute_text_starts_with(const model_object *object, const char *name, const char *prefix);
bool dataset_is_scale(const model_object *dataset);

/* netCDF has no scalars, and means one by a list of one, as do those of CF's attributes that
 * readers act on. The first tells a netCDF file by the attributes that are created in it. The
 * second needs the root's attributes loaded. */
void convention_note_created(const model_attribute *attribute);
bool convention_wants_scalar(const model_attribute *attribute);

/* May replace the value's usual JSON with what xarray wants. A value that is `hidden` from Zarr
 * readers goes in the attribute's hint. */
MUST_CHECK int convention_encode(const model_attribute *attribute, json **value, bool *hidden,
                                 error_report *error);
/* The reverse. Gives NULL when the stored value has the usual form. */
MUST_CHECK int convention_decode(const model_attribute *attribute, const json *stored, json **value,
                                 error_report *error);
/* A record that netCDF's own Zarr driver keeps, or NULL. Its versions differ in case and place. */
const json *nczarr_record(const model_object *object, const char *lower_case,
                          const char *upper_case);

#endif
