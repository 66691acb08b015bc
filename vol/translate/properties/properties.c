#include "vol/translate/properties/properties.h"

#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/settings.h"

static bool has_links(properties_kind kind)
{
    return kind == PROPERTIES_OF_FILE || kind == PROPERTIES_OF_GROUP;
}

static hid_t list_class(properties_kind kind)
{
    switch (kind) {
    case PROPERTIES_OF_FILE:
        return H5P_FILE_CREATE;
    case PROPERTIES_OF_GROUP:
        return H5P_GROUP_CREATE;
    case PROPERTIES_OF_TYPE:
        return H5P_DATATYPE_CREATE;
    default:
        return H5P_DATASET_CREATE;
    }
}

static int refuse_user_block(hid_t list, error_report *error)
{
    hsize_t size;
    if (H5Pget_userblock(list, &size) < 0)
        return error_set(error, ERROR_INVALID, "not a file creation property list");
    if (size)
        return error_set(error, ERROR_UNSUPPORTED, "user blocks are not supported in a Zarr store");
    return 0;
}

static int read_list(properties_kind kind, hid_t list, model_properties *properties,
                     error_report *error)
{
    hbool_t track_times;
    if (kind == PROPERTIES_OF_FILE && refuse_user_block(list, error) < 0)
        return -1;
    if (H5Pget_obj_track_times(list, &track_times) < 0 ||
        H5Pget_attr_creation_order(list, &properties->attribute_order) < 0 ||
        (has_links(kind) && H5Pget_link_creation_order(list, &properties->link_order) < 0))
        return error_set(error, ERROR_INVALID, "cannot read the creation property list");
    properties->track_times = track_times;
    if (filters_from_hdf5(list, properties, error) < 0)
        return -1;
    return settings_from_hdf5(kind, list, properties, error);
}

int properties_from_hdf5(properties_kind kind, hid_t list, model_properties *properties,
                         error_report *error)
{
    *properties = (model_properties){0};
    if (read_list(kind, list, properties, error) < 0) {
        properties_clear(properties);
        return -1;
    }
    return 0;
}

static int write_list(properties_kind kind, const model_properties *properties, hid_t list,
                      error_report *error)
{
    unsigned link_order = has_links(kind) ? properties->link_order : 0;
    unsigned attribute_order = properties->attribute_order;
    if (H5Pset_obj_track_times(list, properties->track_times) < 0 ||
        (attribute_order && H5Pset_attr_creation_order(list, attribute_order) < 0) ||
        (link_order && H5Pset_link_creation_order(list, link_order) < 0))
        return error_set(error, ERROR_CORRUPT, "HDF5 does not accept the stored creation order");
    if (filters_to_hdf5(properties, list, error) < 0)
        return -1;
    return settings_to_hdf5(kind, properties, list, error);
}

int properties_to_hdf5(properties_kind kind, const model_properties *properties, hid_t *list,
                       error_report *error)
{
    hid_t made = H5Pcreate(list_class(kind));
    if (made < 0)
        return error_no_memory(error);
    if (write_list(kind, properties, made, error) < 0) {
        H5Pclose(made);
        return -1;
    }
    *list = made;
    return 0;
}
