#include "vol/core/anchor.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <stdlib.h>

static void close_object(vol_anchor *anchor, H5I_type_t type)
{
    if (anchor->objects[type])
        native_close(anchor->objects[type], type, H5P_DEFAULT, NULL);
    anchor->objects[type] = NULL;
}

void anchor_close_unheld(vol_anchor *anchor)
{
    static const H5I_type_t kinds[] = {H5I_ATTR, H5I_DATATYPE, H5I_GROUP, H5I_DATASET};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (anchor->holders[kinds[i]] == 0)
            close_object(anchor, kinds[i]);
}

static void destroy(vol_anchor *anchor)
{
    if (!anchor)
        return;
    /* A native file really closes with its last object, and HDF5 then looks at every dataset that
     * has an ID. One of those may be the handle that is closing, so the dataset closes last. */
    close_object(anchor, H5I_FILE);
    anchor_close_unheld(anchor);
    free(anchor);
}

int anchor_create(vol_anchor **anchor, error_report *error)
{
    vol_anchor *made = vol_state.spare_anchor ? vol_state.spare_anchor : calloc(1, sizeof *made);
    vol_state.spare_anchor = NULL;
    if (!made)
        return error_no_memory(error);
    if (!anchor_file(made) &&
        native_drop_id(native_create_in_memory(made), &made->objects[H5I_FILE], error) < 0) {
        free(made);
        return -1;
    }
    *anchor = made;
    return 0;
}

void anchor_free(vol_anchor *anchor)
{
    if (vol_state.spare_anchor || vol_state.phase == LIBRARY_CLOSING)
        destroy(anchor);
    else
        vol_state.spare_anchor = anchor;
}

void anchor_free_spare(void)
{
    destroy(vol_state.spare_anchor);
    vol_state.spare_anchor = NULL;
}

static void *create_object(void *file, H5I_type_t type, hid_t element, hid_t space)
{
    H5VL_loc_params_t root = {.obj_type = H5I_FILE, .type = H5VL_OBJECT_BY_SELF};
    if (type == H5I_GROUP)
        return native_open(file, &root, type, "/", H5P_GROUP_ACCESS_DEFAULT);
    create_request request = {type,
                              NULL,
                              element,
                              space,
                              H5P_LINK_CREATE_DEFAULT,
                              H5P_DATASET_CREATE_DEFAULT,
                              H5P_DATASET_ACCESS_DEFAULT};
    if (type == H5I_DATATYPE) {
        request.creation_list = H5P_DATATYPE_CREATE_DEFAULT;
        request.access_list = H5P_DATATYPE_ACCESS_DEFAULT;
    } else if (type == H5I_ATTR) {
        request.name = "anchor";
        request.creation_list = H5P_ATTRIBUTE_CREATE_DEFAULT;
        request.access_list = H5P_ATTRIBUTE_ACCESS_DEFAULT;
    }
    return native_create(file, &root, &request);
}

static int add_object(vol_anchor *anchor, H5I_type_t type, error_report *error)
{
    hid_t element = H5Tcopy(H5T_NATIVE_UCHAR);
    hid_t space = element < 0 ? H5I_INVALID_HID : H5Screate(H5S_NULL);
    if (space >= 0)
        anchor->objects[type] = create_object(anchor_file(anchor), type, element, space);
    int status =
        anchor->objects[type] ? 0 : error_from_hdf5(error, "cannot make an in-memory HDF5 object");
    id_close(space);
    id_close(element);
    return status;
}

int anchor_hold(vol_anchor *anchor, H5I_type_t type, error_report *error)
{
    if (!anchor->objects[type] && add_object(anchor, type, error) < 0)
        return -1;
    anchor->holders[type]++;
    return 0;
}

void anchor_drop(vol_anchor *anchor, H5I_type_t type)
{
    anchor->holders[type]--;
}
