/* netCDF's view of a store: dimension scales and netCDF's dimensions, over Zarr's dimension names.
 *
 * An array of ours keeps its scales in hidden attributes, and its names follow from them. Another
 * program's array has only names, and gets synthetic scales, which exist only in memory. Nothing
 * below this folder knows of the view: the public calls apply it to what they are about to show.
 * Showing marks nothing for a flush, and only the first call for each thing does work. */
#ifndef STORAGE_MODEL_DIMENSION_VIEW_H
#define STORAGE_MODEL_DIMENSION_VIEW_H

#include "storage/model/object/object.h"

/* Gives a dataset the extent that netCDF wrote, where its array is padded, and its unlimited axes.
 */
MUST_CHECK int dimensions_show_object(model_object *object, error_report *error);
/* Loads the attributes, with those that the view adds. A `name` spares the work that could not
 * concern that attribute, and NULL stands for all. */
MUST_CHECK int dimensions_show_attributes(model_object *object, const char *name,
                                          error_report *error);
/* Adds the synthetic scales of a group, if one of them could have this name. */
MUST_CHECK int dimensions_show_link(model_object *group, const char *name, error_report *error);
/* The same, if one of them could be this target. */
MUST_CHECK int dimensions_show_target(model_file *file, const model_target *target,
                                      error_report *error);
/* Loads all of a group's links, and adds its synthetic scales. */
MUST_CHECK int dimensions_show_group(model_object *group, error_report *error);

/* Before a link is made: adds those whose names or creation order it must not take. Takes NULL. */
MUST_CHECK int dimensions_show_place(const model_place *place, error_report *error);

/* Before the attribute of this name changes. */
MUST_CHECK int dimensions_check_change(const model_object *object, const char *name,
                                       error_report *error);
/* A program that changes such an attribute takes the dataset over: from then on its synthetic
 * attributes are stored, and its dimension names follow from them. */
bool dimensions_are_defined_by(const char *name);
void dimensions_take_over(model_object *dataset);

/* Whether any of its loaded attributes records scales or labels. */
bool dimensions_are_recorded(const model_object *object);
/* Before these objects' documents are written: brings dimension names, padding, placeholders and
 * NCZarr's records up to date, and encodes the attributes. It may change other objects, which need
 * no second call. An object that fails is held back, and the result is then false. */
bool dimensions_prepare(model_object *const *changed, size_t count);

#endif
