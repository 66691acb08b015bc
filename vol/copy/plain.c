/* Copies plain datasets and attributes from store to store in the model, since describing one with
 * HDF5's lists, types and spaces costs as much as creating it. They are those that such a
 * description would give back unchanged, so the copy is the same either way. */
#include "vol/copy/job.h"
#include "vol/dataset/properties.h"
#include "vol/path/object.h"
#include "vol/translate/netcdf.h"

static bool is_plain_type(const model_object *user, const model_type *type)
{
    bool is_text = type->kind == TYPE_STRING || type->kind == TYPE_FIXED_STRING;
    return (is_text || type_is_plain_number(type)) && !type->is_recoded &&
           !netcdf_needs_float32(user, type);
}

static bool is_plain_dataset(model_object *dataset)
{
    const model_properties *properties = model_object_properties(dataset);
    model_object *committed;
    if (model_dataset_is_foreign(dataset) || properties->sources || properties->filter_count > 0 ||
        properties->setting_count > 0 || properties->fill_state != FILL_DEFAULT ||
        netcdf_needs_variable_text(dataset) ||
        !is_plain_type(dataset, model_object_type(dataset)) ||
        model_dataset_committed_type(dataset, &committed, ERROR_IGNORED) < 0)
        return false;
    model_object_release(committed);
    return !committed;
}

typedef struct plain_request {
    create_request base;
    const model_object *original;
} plain_request;

static int create_like(const vol_handle *parent, const model_place *place,
                       const create_request *request, model_object **dataset, error_report *error)
{
    const model_object *original = ((const plain_request *)request)->original;
    const model_type_use type = {.type = model_object_type(original)};
    const model_space *space = model_dataset_space(original);
    model_properties properties = *model_object_properties(original);
    /* Native HDF5 always fills variable-length data, and the original's list says so. */
    model_setting fill_time = {"fill_time", H5D_FILL_TIME_ALLOC};
    if (type_is_variable(type.type)) {
        properties.settings = &fill_time;
        properties.setting_count = 1;
    }
    if (dataset_check(&(dataset_request){.type = type.type, .space = space}, &properties, error) <
        0)
        return -1;
    return model_dataset_create(&parent->file->options, parent->file->model, place, &type, space,
                                &properties, dataset, error);
}

int copy_create_plain_dataset(copy_pair *pair, const copy_place *place, error_report *error)
{
    const vol_handle *from = store_handle_of_id(pair->original);
    const vol_handle *group = place->is_member ? store_handle_of_id(place->group) : NULL;
    if (!from || !group || pair->job->callbacks || !is_plain_dataset(from->object))
        return 1;
    const plain_request request = {
        {H5I_DATASET, place->name, .link_list = place->link_list, .access_list = H5P_DEFAULT},
        from->object};
    vol_handle *copy = path_create_object(group, &request.base, create_like);
    if (!copy)
        return error_from_hdf5(error, "cannot create the dataset");
    return handle_register(copy, &pair->copy, error);
}

static bool is_plain_attribute(const model_object *owner, model_attribute *attribute)
{
    model_object *committed;
    if (!is_plain_type(owner, model_attribute_type(attribute)) ||
        model_attribute_committed_type(attribute, &committed, ERROR_IGNORED) < 0)
        return false;
    model_object_release(committed);
    return !committed;
}

static int add_attribute(const model_attribute *original, const void *elements, model_object *owner,
                         error_report *error)
{
    const char *name = model_attribute_name(original);
    const model_type_use type = {.type = model_attribute_type(original)};
    model_space space;
    model_attribute *copy;
    model_attribute_space(original, &space);
    netcdf_flatten(&space);
    if (model_attribute_create(owner, name, model_attribute_is_utf8(original), &type, &space, &copy,
                               error) < 0)
        return error_wrap(error, "cannot create it");
    int status = 0;
    if (value_count(&space) > 0)
        status = model_attribute_write(copy, elements, error) < 0
                     ? error_wrap(error, "cannot write it: cannot write attribute '%s'", name)
                     : model_attribute_copy_json(original, copy, error);
    model_attribute_release(copy);
    return status;
}

/* What cannot be read is left to HDF5's calls, which report it. */
int copy_plain_attribute(model_object *from, const char *name, model_object *to,
                         error_report *error)
{
    model_attribute *original = NULL;
    const void *elements;
    int status = 1;
    if (model_attribute_find(from, name, &original, ERROR_IGNORED) == 0 && original &&
        is_plain_attribute(from, original) &&
        model_attribute_read(original, &elements, ERROR_IGNORED) == 0)
        status = add_attribute(original, elements, to, error);
    model_attribute_release(original);
    return status;
}
