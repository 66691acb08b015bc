#include "vol/core/id.h"

#include "vol/core/link_class.h"
#include "vol/core/region_heap.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

static void *get_object(const void *object)
{
    const vol_handle *handle = object;
    void *heap = NULL;
    if (handle == vol_state.heap_user) {
        vol_state.heap_user = NULL;
        heap = region_heap_for(handle->file);
    }
    vol_state.last_unwrapped = handle;
    return heap ? heap : handle_native_object(handle);
}

/* The context holds nothing, since an external link changes the kind of file within one call. But
 * without one HDF5 does not wrap. */
static herr_t get_wrap_context(const void *object, void **context)
{
    (void)object;
    vol_state.heap_user = NULL; /* another call begins */
    *context = &vol_state;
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
    if (object == vol_state.left_unwrapped)
        return object;
    vol_handle *handle = NULL;
    if (vol_state.stand_in && link_class_substitute(object, type, &handle))
        return handle;
    vol_file *file = type == H5I_FILE ? open_file_of_anchor(object) : NULL;
    if (!file)
        return handle_for_native(object, type);

    error_report error;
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
    void *native = handle_native_object(handle);
    handle->native = NULL;
    handle_free(handle);
    return native;
}

const H5VL_wrap_class_t wrap_callbacks = {
    .get_object = get_object,
    .get_wrap_ctx = get_wrap_context,
    .wrap_object = wrap_object,
    .unwrap_object = unwrap_object,
    .free_wrap_ctx = free_wrap_context,
};

vol_handle *handle_of_id(hid_t id)
{
    H5I_type_t type = H5Iget_type(id);
    bool has_connector = type == H5I_FILE || type == H5I_GROUP || type == H5I_DATASET ||
                         type == H5I_ATTR || (type == H5I_DATATYPE && H5Tcommitted(id) > 0);
    vol_state.last_unwrapped = NULL;
    return has_connector && H5VLobject(id) ? (vol_handle *)vol_state.last_unwrapped : NULL;
}

const vol_handle *store_handle_of_id(hid_t id)
{
    const vol_handle *handle = handle_of_id(id);
    return handle && handle->tag == HANDLE_STORE ? handle : NULL;
}

int handle_register(vol_handle *handle, hid_t *id, error_report *error)
{
    vol_state.left_unwrapped = handle;
    *id = H5VLwrap_register(handle, handle->type);
    vol_state.left_unwrapped = NULL;
    if (*id >= 0)
        return 0;
    report_take(error, "cannot make an ID");
    handle_free(handle);
    return -1;
}

int handle_open_id(const vol_handle *handle, hid_t *id, error_report *error)
{
    vol_handle *opened;
    return handle_duplicate(handle, &opened, error) < 0 ? -1 : handle_register(opened, id, error);
}

vol_handle *handle_create_native(void *parent, const H5VL_loc_params_t *location,
                                 create_request request)
{
    bool uses_type = request.kind == H5I_DATASET || request.kind == H5I_ATTR;
    const vol_handle *committed = uses_type ? handle_of_id(request.type_id) : NULL;
    /* HDF5 would take the anchor of a store's committed type for the type itself. */
    bool copies_type = committed && committed->tag == HANDLE_STORE;
    if (copies_type && (request.type_id = H5Tcopy(request.type_id)) < 0)
        return NULL;
    void *made = native_create(parent, location, &request);
    if (copies_type)
        report_close_keeping_errors(request.type_id);
    return handle_for_native(made, request.kind);
}
