/* Dimension scales and netCDF's dimensions, as Zarr's dimension names and back.
 *
 * An array of ours keeps its scales in hidden attributes, and its names follow from them. Another
 * program's array has only names, and its scales are made up from those, in memory.
 * Objects given here are borrowed, and NULL stands for none. */
#ifndef STORAGE_MODEL_DIMENSION_H
#define STORAGE_MODEL_DIMENSION_H

#include "storage/model/attribute/set.h"

#define SCALE_CLASS "CLASS"
#define SCALE_NAME "NAME"
#define SCALE_USERS "REFERENCE_LIST"
#define SCALES_ATTACHED "DIMENSION_LIST"
#define AXIS_LABELS "DIMENSION_LABELS"
#define NETCDF_ID "_Netcdf4Dimid"
#define NETCDF_AXES "_Netcdf4Coordinates"

#define SCALE_CLASS_VALUE "DIMENSION_SCALE"
#define PLACEHOLDER_NAME "This is a netCDF dimension but not a netCDF variable."

/* Reading the bookkeeping attributes. A set is a loaded one. */

bool dimension_is_scale(const attribute_set *set);
/* A scale that stands for a netCDF dimension with no variable. */
bool dimension_is_placeholder(const attribute_set *set);
/* A scale that netCDF takes for a dimension of its own making. */
bool dimension_is_netcdf(const attribute_set *set);
/* One number of NETCDF_ID or NETCDF_AXES, or -1. */
int32_t dimension_id(const attribute_set *set, const char *name, size_t position);
/* In stored form, and empty when there is none. */
byte_view dimension_label(const attribute_set *set, unsigned axis);
/* The first scale attached to the axis, with its attributes loaded. */
MUST_CHECK int dimension_attached(model_object *dataset, unsigned axis, model_object **scale,
                                  error_report *error);
/* Appends the datasets that the scale says it is attached to. */
MUST_CHECK int dimension_users(model_object *scale, object_list *users, error_report *error);
/* Gives a reference, or NULL when the target is gone or of another kind. */
MUST_CHECK int dimension_follow_reference(model_object *from, byte_view stored, object_kind kind,
                                          model_object **object, error_report *error);
/* Appends the datasets that are stored in the group, by name, but for those that do not open. */
MUST_CHECK int dimension_list_datasets(model_object *group, object_list *datasets,
                                       error_report *error);
/* The dataset itself, the first scale attached, or the one that NETCDF_AXES names. */
MUST_CHECK int dimension_of_axis(model_object *dataset, unsigned axis, model_object **scale,
                                 error_report *error);

/* The names in the node, however its format and maker keep them. Entries may be other than text. */
const json *dimension_stored_names(const model_object *dataset);
/* Whether it has names that we did not write. */
bool dimension_is_foreign(model_object *dataset);
/* The name of the netCDF or foreign dimension that an axis was stored with. */
const char *dimension_stored_name(model_object *dataset, unsigned axis);
/* The axis's length in Zarr, which padding may make more than its extent. */
uint64_t dimension_stored_length(const model_object *dataset, unsigned axis);

/* Making them up. */

typedef struct dimension_use {
    model_object *scale;
    model_object *dataset;
    uint32_t axis;
} dimension_use;

/* `wanted_id` is used unless it is taken or negative. */
MUST_CHECK int dimension_make_scale(model_object *dataset, bool placeholder, int32_t wanted_id,
                                    error_report *error);
/* Notes a stored scale's ID, or shows another in its place when a made-up scale has it. */
MUST_CHECK int dimension_claim_id(model_object *scale, error_report *error);
/* Each takes one scale for each axis. The second does nothing while IDs are as they were stored. */
MUST_CHECK int dimension_make_attachments(model_object *dataset, model_object *const *scales,
                                          error_report *error);
MUST_CHECK int dimension_make_axis_ids(model_object *dataset, model_object *const *scales,
                                       error_report *error);
/* Adds uses of one scale to its list. */
MUST_CHECK int dimension_make_uses(const dimension_use *uses, size_t count, error_report *error);

/* For the attribute files. */

/* Makes up whatever bookkeeping the object lacks. Only the first call does work. */
MUST_CHECK int dimensions_complete_dataset(model_object *object, error_report *error);
/* Before an attribute of a loaded set changes. */
MUST_CHECK int dimensions_note_change(model_object *object, const char *name, error_report *error);
/* From now on the dataset's made-up attributes are stored, and its names follow from them. */
void dimensions_adopt(attribute_set *set);
/* Whether the attribute need not be stored, because the next open makes it up again. */
bool dimensions_derive(const model_attribute *attribute);
/* Brings names, stored shapes and placeholders up to date with these objects' changes. */
MUST_CHECK int dimensions_settle(model_object *const *changed, size_t count, error_report *error);

/* Naming. */

/* Tells whether a scale, which may be NULL, has been renamed. */
uint64_t dimension_name_hash(const model_object *scale);

typedef struct dimension_plan {
    model_object *dataset;
    model_object *scales[MAX_RANK];
    bool fits[MAX_RANK]; /* the scale has the axis's stored length */
    uint64_t shape[MAX_RANK];
} dimension_plan;

/* Sets the names that the next flush stores. With NULL `claims`, `contested` says whether a sibling
 * might have one of them at another length. Otherwise `claims` holds the lengths of the group's
 * names so far, and gains these. */
MUST_CHECK int dimension_choose_names(const dimension_plan *plan, json *claims, bool *contested,
                                      error_report *error);

#endif
