/* What the files of the view share. Where a function finds no object, it gives NULL. */
#ifndef STORAGE_MODEL_DIMENSION_DIMENSION_H
#define STORAGE_MODEL_DIMENSION_DIMENSION_H

#include "storage/model/attribute/convention.h"
#include "storage/model/dimension/view.h"

#define PLACEHOLDER_NAME "This is a netCDF dimension but not a netCDF variable."

/* bookkeeping.c: the first four need the dataset's attributes loaded. */

/* A scale that stands for a netCDF dimension with no variable. */
bool dimension_is_placeholder(const model_object *dataset);
/* A scale that netCDF wrote, as opposed to one from h5py or the HDF5 library. */
bool dimension_is_netcdf(const model_object *dataset);
/* One number of NETCDF_ID or NETCDF_AXES, or -1. */
int32_t dimension_id(const model_object *dataset, const char *name, size_t position);
/* In stored form, and empty when there is none. */
byte_view dimension_label(const model_object *dataset, unsigned axis);
/* One element of an attribute of this variable type, or an empty view. Takes NULL. */
byte_view dimension_element(const model_attribute *attribute, type_class kind, size_t position);
/* The names in the node, however its format and maker keep them. Entries may be other than text. */
const json *dimension_stored_names(const model_object *dataset);
/* Whether it has names that we did not write. */
bool dimension_is_foreign(const model_object *dataset);
/* The name of the netCDF or foreign dimension that an axis was stored with. */
const char *dimension_stored_name(const model_object *dataset, unsigned axis);
/* The axis's length in Zarr, which padding may make more than its extent. */
uint64_t dimension_stored_length(const model_object *dataset, unsigned axis);
/* A hash of a scale's name, to notice a rename later. 0 for NULL. */
uint64_t dimension_name_hash(const model_object *scale);
/* By the `unlimited` option, or by NCZarr's records. */
bool dimension_is_unlimited(const model_object *group, const char *name);
/* NCZarr's record of an array, and its declarations of a group's dimensions, by name. */
const json *nczarr_array_record(const model_object *dataset);
const json *nczarr_dimensions(const model_object *group);
/* By the declaration in this group or the nearest above it. */
bool nczarr_is_unlimited(const model_object *group, const char *name);

/* padding.c */

/* Whether all that lies between this extent and the stored shape is still fill. */
MUST_CHECK int padding_is_blank(gather_array *chunks, const zarr_array *metadata,
                                const model_space *space, bool *blank, error_report *error);

/* synthesize.c: what is added here is not stored, until the dataset is taken over. */

typedef struct dimension_use {
    model_object *scale;
    model_object *dataset;
    uint32_t axis;
} dimension_use;

/* The attributes that another program's array implies: time units, and v2's mask. */
MUST_CHECK int synthesize_cf_attributes(model_object *dataset, error_report *error);
/* Adds a float32 dataset and its link, even to a read-only file. */
MUST_CHECK model_object *synthesize_dataset(model_object *group, const char *name,
                                            const model_space *space, error_report *error);
/* `wanted_id` is used unless it is taken or negative. */
MUST_CHECK int synthesize_scale(model_object *dataset, bool placeholder, int32_t wanted_id,
                                error_report *error);
/* Notes a stored scale's ID, or shows another in its place when a synthetic scale has it. */
MUST_CHECK int dimension_claim_id(model_object *scale, error_report *error);
/* These set SCALES_ATTACHED and NETCDF_AXES, from one scale for each axis. */
MUST_CHECK int synthesize_attachments(model_object *dataset, model_object *const *scales,
                                      error_report *error);
MUST_CHECK int synthesize_axis_ids(model_object *dataset, model_object *const *scales,
                                   error_report *error);
/* Adds uses of one scale to its list. */
MUST_CHECK int synthesize_uses(const dimension_use *uses, size_t count, error_report *error);

/* show.c: these add no scales. */

MUST_CHECK int dimension_load_attributes(model_object *object, error_report *error);
/* Appends the datasets that the group owns, less those that are damaged. */
MUST_CHECK int dimension_list_datasets(model_object *group, model_index index,
                                       object_list *datasets, error_report *error);
/* The same by name, but it may leave out those whose axes have no names. */
MUST_CHECK int dimension_list_named(model_object *group, object_list *datasets,
                                    error_report *error);

/* complete.c */

/* Adds whatever bookkeeping the dataset lacks, and loads its attributes. */
MUST_CHECK int dimension_complete_dataset(model_object *dataset, error_report *error);
/* The linked dataset, of one axis or more, that the first part of a stored element refers to. */
MUST_CHECK int dimension_follow(model_file *file, const model_type *part_type, byte_view element,
                                model_object **dataset, error_report *error);
/* The first scale attached to the axis. */
MUST_CHECK int dimension_attached(model_object *dataset, unsigned axis, model_object **scale,
                                  error_report *error);

/* axis.c */

/* As dimension_list_datasets, but with the synthetic scales. */
MUST_CHECK int dimension_list_members(model_object *group, model_index index, object_list *datasets,
                                      error_report *error);
/* Appends the datasets that the scale says it is attached to. */
MUST_CHECK int dimension_users(model_object *scale, object_list *users, error_report *error);
/* Appends the multidimensional coordinates in the groups below this one. They are scales, so no
 * other scale lists them among its users. */
MUST_CHECK int dimension_list_coordinates_below(model_object *group, object_list *coordinates,
                                                error_report *error);
/* The dataset itself, the first scale attached, or the one that NETCDF_AXES names. */
MUST_CHECK int dimension_of_axis(model_object *dataset, unsigned axis, model_object **scale,
                                 error_report *error);

/* name.c */

typedef struct dimension_plan {
    model_object *dataset;
    model_object *scales[MAX_RANK];
    bool fits[MAX_RANK]; /* the scale has the axis's stored length */
    uint64_t shape[MAX_RANK];
} dimension_plan;

/* Sets the names that the next flush stores. A name must have one length in its group. So the first
 * call, with NULL `claims`, sets `contested` if a sibling might use one of these names at another
 * length. The group's datasets are then named again, with `claims` holding each name's length. */
MUST_CHECK int dimension_choose_names(const dimension_plan *plan, json *claims, bool *contested,
                                      error_report *error);

/* nczarr.c: NCZarr trusts its records over the nodes, so a flush keeps them true. */

bool nczarr_is_in_use(const model_file *file);
/* Each follows the choice of names and the encoding of attributes. */
MUST_CHECK int nczarr_update_types(model_object *object, error_report *error);
MUST_CHECK int nczarr_update_group(model_object *group, error_report *error);

#endif
