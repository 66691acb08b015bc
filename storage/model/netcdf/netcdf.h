/* Attributes that netCDF, NCZarr and xarray spell differently, or expect to find. */
#ifndef STORAGE_MODEL_NETCDF_H
#define STORAGE_MODEL_NETCDF_H

#include "storage/model/attribute/set.h"

/* A name by which dimension scales or netCDF record a dataset's dimensions. */
bool netcdf_is_bookkeeping(const char *name);

/* Takes natural JSON, and may replace it with what xarray wants. A hidden value goes in the hint.
 */
MUST_CHECK int netcdf_spell_value(const model_attribute *attribute, json **value, bool *hidden,
                                  error_report *error);
/* The reverse. Gives NULL when the stored value is natural already. */
MUST_CHECK int netcdf_unspell_value(const model_attribute *attribute, const json *stored,
                                    json **value, error_report *error);
/* A hint for another program's attribute, from NCZarr's types or the array's own; else NULL. */
MUST_CHECK int netcdf_implied_hint(const model_attribute *attribute, const json *value, json **hint,
                                   error_report *error);
/* Adds what another program's array says in its standard fields: time units, and v2's mask. */
MUST_CHECK int netcdf_make_up_attributes(model_object *object, attribute_set *set,
                                         error_report *error);
/* True of an array whose axes another program has named, and of a group that holds one. */
MUST_CHECK int netcdf_is_likely_reader(model_object *object, bool *likely, error_report *error);
/* By the `unlimited` option, or by NCZarr's word in this group or the nearest above it. */
bool netcdf_dimension_is_unlimited(const model_object *group, const char *name);

#endif
