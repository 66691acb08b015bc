#include "vol/core/anchor.h"

#include "vol/connector.h"
#include "vol/core/open_file.h"
#include "vol/core/native.h"
#include "vol/core/report.h"

#include <stdlib.h>

struct vol_anchor {
    vol_file *owner;
    void *objects[H5I_NTYPES];
    size_t holders[H5I_NTYPES];
    vol_anchor *next;
};

static const H5I_type_t KINDS_IN_A_FILE[] = {H5I_ATTR, H5I_DATATYPE, H5I_GROUP, H5I_DATASET};

static vol_anchor *anchors;
/* Making and closing an anchor costs as much as the rest of a small store's open. */
static vol_anchor *spare;
static bool watching_close;
static bool library_closing;
/* How handle_of_id and handle_register get past HDF5, which shows them only native objects. */
static const vol_handle *last_unwrapped;
static const void *left_unwrapped;

static void close_object(vol_anchor *anchor, H5I_type_t type)
{
    if (anchor->objects[type])
        native_close(anchor->objects[type], type, H5P_DEFAULT, NULL);
    anchor->objects[type] = NULL;
}

static void close_unheld_objects(vol_anchor *anchor)
{
    for (size_t i = 0; i < COUNT_OF(KINDS_IN_A_FILE); i++)
        if (anchor->holders[KINDS_IN_A_FILE[i]] == 0)
            close_object(anchor, KINDS_IN_A_FILE[i]);
}

static void destroy(vol_anchor *anchor)
{
    if (!anchor)
        return;
    /* A file really closes with its last object, and then looks at every dataset that has an ID.
     * One of those may be the handle that is closing, so our dataset goes last. */
    close_object(anchor, H5I_FILE);
    close_unheld_objects(anchor);
    free(anchor);
}

/* HDF5 frees every datatype before it closes files, so a dataset cannot wait for its file. */
static void note_library_close(void *context)
{
    (void)context;
    open_file_end_abandoned();
    watching_close = false;
    library_closing = true;
    destroy(spare);
    spare = NULL;
    for (vol_anchor *anchor = anchors; anchor; anchor = anchor->next)
        close_unheld_objects(anchor);
}

bool anchor_library_is_closing(void)
{
    return library_closing;
}

/* A reopened file has no ID, and outlives the one that it came from. */
static int create_file(vol_anchor *anchor, error_report *error)
{
    H5VL_file_specific_args_t reopen = {H5VL_FILE_REOPEN, {.reopen = {&anchor->objects[H5I_FILE]}}};
    hid_t file = native_create_in_memory(anchor);
    int status = 0;
    if (file < 0 || native_vol->file_cls.specific(H5VLobject(file), &reopen, H5P_DEFAULT, NULL) < 0)
        status = error_from_hdf5(error, "cannot make an in-memory HDF5 file");
    if (file >= 0)
        H5Fclose(file);
    return status;
}

/* A program may open a store from its own H5atclose callback, when it is too late to add one. */
static int watch_library(error_report *error)
{
    hbool_t closing = false;
    if (watching_close)
        return 0;
    if (H5is_library_terminating(&closing) < 0 ||
        (!closing && H5atclose(note_library_close, NULL) < 0))
        return error_from_hdf5(error, "cannot ask to be told when HDF5 closes");
    library_closing = closing;
    watching_close = !closing;
    return 0;
}

int anchor_create(vol_file *file, vol_anchor **anchor, error_report *error)
{
    if (watch_library(error) < 0)
        return -1;
    vol_anchor *made = spare ? spare : calloc(1, sizeof *made);
    spare = NULL;
    if (!made)
        return error_no_memory(error);
    if (!anchor_file(made) && create_file(made, error) < 0) {
        free(made);
        return -1;
    }
    made->owner = file;
    made->next = anchors;
    *anchor = anchors = made;
    return 0;
}

void anchor_free(vol_anchor *anchor)
{
    if (!anchor)
        return;
    vol_anchor **link = &anchors;
    while (*link != anchor)
        link = &(*link)->next;
    *link = anchor->next;
    if (spare || library_closing)
        destroy(anchor);
    else
        spare = anchor;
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
    if (space >= 0)
        H5Sclose(space);
    if (element >= 0)
        H5Tclose(element);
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
    if (library_closing && anchor->owner->handle_count > 1)
        close_unheld_objects(anchor);
}

void *anchor_file(const vol_anchor *anchor)
{
    return anchor->objects[H5I_FILE];
}

vol_file *anchor_owner(const void *native_file)
{
    for (vol_anchor *anchor = anchors; anchor; anchor = anchor->next)
        if (anchor_file(anchor) == native_file)
            return anchor->owner;
    return NULL;
}

void *anchor_native_object(const vol_handle *handle)
{
    if (handle->tag == HANDLE_NATIVE)
        return handle->native;
    return handle->file->anchor->objects[handle->type];
}

herr_t anchor_get_connector(void *object, H5VL_get_conn_lvl_t level, const H5VL_class_t **class)
{
    (void)object;
    *class = level == H5VL_GET_CONN_LVL_CURR ? connector_class() : native_vol;
    return 0;
}

static void *get_object(const void *object)
{
    last_unwrapped = object;
    return anchor_native_object(object);
}

vol_handle *handle_of_id(hid_t id)
{
    H5I_type_t type = H5Iget_type(id);
    bool has_connector = type == H5I_FILE || type == H5I_GROUP || type == H5I_DATASET ||
                         type == H5I_ATTR || (type == H5I_DATATYPE && H5Tcommitted(id) > 0);
    last_unwrapped = NULL;
    return has_connector && H5VLobject(id) ? (vol_handle *)last_unwrapped : NULL;
}

/* The context says nothing, since an external link changes the kind of file within one call. But
 * without one HDF5 does not wrap. */
static herr_t get_wrap_context(const void *object, void **context)
{
    (void)object;
    *context = &anchors;
    return 0;
}

static herr_t free_wrap_context(void *context)
{
    (void)context;
    return 0;
}

static void *wrap_object(void *object, H5I_type_t type, void *context)
{
    (void)context;
    if (object == left_unwrapped)
        return object;
    vol_file *file = type == H5I_FILE ? anchor_owner(object) : NULL;
    if (!file)
        return handle_for_native(object, type);

    error_report error;
    vol_handle *handle = NULL;
    if (handle_for_file(file, &handle, &error) < 0)
        report_push(&error, H5E_FILE);
    return handle;
}

/* HDF5 unwraps only what it wrapped for a native file's own use. */
static void *unwrap_object(void *object)
{
    if (!handle_is_ours(object))
        return object;
    vol_handle *handle = object;
    void *native = anchor_native_object(handle);
    handle->native = NULL;
    handle_free(handle);
    return native;
}

void anchor_leave_unwrapped(const void *object)
{
    left_unwrapped = object;
}

int handle_register(vol_handle *handle, hid_t *id, error_report *error)
{
    left_unwrapped = handle;
    *id = H5VLwrap_register(handle, handle->type);
    left_unwrapped = NULL;
    if (*id >= 0)
        return 0;
    report_take(error, "cannot make an ID");
    handle_free(handle);
    return -1;
}

const H5VL_wrap_class_t anchor_wrap_callbacks = {
    .get_object = get_object,
    .get_wrap_ctx = get_wrap_context,
    .wrap_object = wrap_object,
    .unwrap_object = unwrap_object,
    .free_wrap_ctx = free_wrap_context,
};
