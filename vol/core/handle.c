#include "vol/core/handle.h"

#include "vol/core/host.h"
#include "vol/core/link_class.h"
#include "vol/core/mount.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <stdlib.h>
#include <string.h>

static const char SIGNATURE;

bool handle_is_ours(const void *pointer)
{
    const void *first_word;
    memcpy(&first_word, pointer, sizeof first_word);
    return first_word == &SIGNATURE;
}

static int make_handle(vol_file *file, model_object *object, H5I_type_t type, vol_handle **handle,
                       error_report *error)
{
    vol_handle *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    if (anchor_hold(file->anchor, type, error) < 0) {
        free(made);
        return -1;
    }
    file->handle_count++;
    *made = (vol_handle){.signature = &SIGNATURE,
                         .tag = HANDLE_STORE,
                         .type = type,
                         .file = file,
                         .object = model_object_retain(object),
                         .access_list = H5P_DEFAULT};
    *handle = made;
    return 0;
}

int handle_for_object(vol_file *file, model_object *object, vol_handle **handle,
                      error_report *error)
{
    static const H5I_type_t types[] = {
        [OBJECT_GROUP] = H5I_GROUP, [OBJECT_DATASET] = H5I_DATASET, [OBJECT_TYPE] = H5I_DATATYPE};
    return make_handle(file, object, types[model_object_kind(object)], handle, error);
}

int handle_for_file(vol_file *file, vol_handle **handle, error_report *error)
{
    return make_handle(file, model_file_root(file->model), H5I_FILE, handle, error);
}

/* Without memory for the copy, a handle goes by its object's own path. */
static char *copy_path(const vol_handle *handle)
{
    const char *path = handle->type == H5I_FILE ? "/" : handle->path;
    return path ? strdup(path) : NULL;
}

int handle_for_attribute(const vol_handle *owner, model_attribute *attribute, vol_handle **handle,
                         error_report *error)
{
    if (make_handle(owner->file, owner->object, H5I_ATTR, handle, error) < 0) {
        model_attribute_release(attribute);
        return -1;
    }
    (*handle)->attribute = attribute;
    (*handle)->path = copy_path(owner);
    return 0;
}

int handle_for_root(vol_file *file, vol_handle **handle, error_report *error)
{
    if (handle_for_object(file, model_file_root(file->model), handle, error) < 0)
        return -1;
    (*handle)->path = strdup("/");
    return 0;
}

vol_handle *handle_for_native(void *native, H5I_type_t type)
{
    if (!native)
        return NULL;
    vol_handle *handle = malloc(sizeof *handle);
    if (!handle) {
        report_refuse(H5E_RESOURCE, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    *handle =
        (vol_handle){.signature = &SIGNATURE, .tag = HANDLE_NATIVE, .type = type, .native = native};
    return handle;
}

int handle_open_native(const vol_handle *start, const H5VL_loc_params_t *location,
                       vol_handle **handle, error_report *error)
{
    H5I_type_t type = H5I_BADID;
    void *native = native_vol->object_cls.open(start->native, location, &type, H5P_DEFAULT, NULL);
    *handle = handle_for_native(native, type);
    return *handle ? 0 : error_from_hdf5(error, "in an ordinary HDF5 file");
}

int handle_open_root(const vol_handle *start, vol_handle **handle, error_report *error)
{
    if (start->tag == HANDLE_STORE)
        return handle_for_root(start->file, handle, error);
    H5VL_loc_params_t root = handle_location_of(start, "/");
    return handle_open_native(start, &root, handle, error);
}

int handle_duplicate(const vol_handle *original, vol_handle **handle, error_report *error)
{
    if (original->tag == HANDLE_NATIVE) {
        H5VL_loc_params_t itself = handle_location_of(original, ".");
        return handle_open_native(original, &itself, handle, error);
    }
    if (handle_for_object(original->file, original->object, handle, error) < 0)
        return -1;
    (*handle)->path = copy_path(original);
    return 0;
}

void handle_free(vol_handle *handle)
{
    if (!handle)
        return;
    if (handle->tag == HANDLE_NATIVE) {
        if (handle->native)
            native_close(handle->native, handle->type, H5P_DEFAULT, NULL);
        free(handle);
        return;
    }
    vol_file *file = handle->file;
    id_close(handle->access_list);
    if (handle->attribute)
        model_attribute_release(handle->attribute);
    model_object_release(handle->object);
    if (handle == file->failed_close)
        file->failed_close = NULL;
    anchor_drop(file->anchor, handle->type);
    /* HDF5 frees every datatype before it closes files, so the anchor's cannot wait for its file.
     */
    if (vol_state.phase == LIBRARY_CLOSING && file->handle_count > 1)
        anchor_close_unheld(file->anchor);
    open_file_release(file);
    free(handle->path);
    free(handle);
}

/* HDF5 keeps an ID whose close failed, and tries again at exit. So the handle stays whole, and the
 * second close succeeds. */
static herr_t close_store_handle(vol_handle *handle)
{
    vol_file *file = handle->file;
    bool is_last = file->handle_count - file->mount_handle_count == 1;
    if (is_last && file->mount_handle_count > 0)
        mount_leave(file);
    bool flushes = is_last || (handle->type == H5I_FILE && !file->was_closed);
    error_report error;
    int (*store)(model_file *, error_report *) =
        file->handle_count == 1 ? model_file_prepare_close : model_file_flush_whole;
    if (flushes && handle != file->failed_close && store(file->model, &error) < 0) {
        file->reported_loss = true;
        if (vol_state.phase != LIBRARY_CLOSING) {
            file->failed_close = handle;
            vol_state.has_failed_close = true;
            return report_push(&error, H5E_FILE);
        }
        host_print("%s was still open at exit, and data is lost: %s", file->name, error.message);
    }
    if (handle->type == H5I_FILE)
        file->was_closed = true;
    handle_free(handle);
    return 0;
}

static herr_t close_handle(vol_handle *handle, hid_t transfer_list, void **request)
{
    if (handle->tag == HANDLE_STORE)
        return close_store_handle(handle);
    if (native_close(handle->native, handle->type, transfer_list, request) < 0)
        return -1;
    free(handle);
    return 0;
}

herr_t handle_close(void *object, hid_t transfer_list, void **request)
{
    bool is_noted = vol_state.stand_in && link_class_note_close(object);
    herr_t status = close_handle(object, transfer_list, request);
    if (is_noted)
        vol_state.last_unwrapped = NULL;
    return status;
}

void *handle_native_object(const vol_handle *handle)
{
    return handle->tag == HANDLE_NATIVE ? handle->native
                                        : handle->file->anchor->objects[handle->type];
}

bool handle_shares_store(const vol_handle *a, const vol_handle *b)
{
    return a->tag == HANDLE_STORE && b->tag == HANDLE_STORE && a->file->model == b->file->model;
}

H5VL_loc_params_t handle_location(const vol_handle *handle)
{
    return (H5VL_loc_params_t){.obj_type = handle->type, .type = H5VL_OBJECT_BY_SELF};
}

H5VL_loc_params_t handle_location_of(const vol_handle *handle, const char *path)
{
    return (H5VL_loc_params_t){.obj_type = handle->type,
                               .type = H5VL_OBJECT_BY_NAME,
                               .loc_data.loc_by_name = {path, H5P_LINK_ACCESS_DEFAULT}};
}

int handle_check_writable(const vol_handle *handle, error_report *error)
{
    if (model_file_is_writable(handle->file->model))
        return 0;
    return error_set(error, ERROR_READ_ONLY, "no write intent on file: %s is open read-only",
                     handle->file->name);
}

int handle_flush(const vol_handle *handle, error_report *error)
{
    if (!model_file_is_writable(handle->file->model))
        return 0;
    return model_file_flush(handle->file->model, error);
}

H5O_token_t token_to_hdf5(uint64_t token)
{
    H5O_token_t converted = {{0}};
    for (size_t i = 0; i < sizeof token; i++)
        converted.__data[i] = (uint8_t)(token >> (8 * i));
    return converted;
}

uint64_t token_from_hdf5(const H5O_token_t *token)
{
    uint64_t converted = 0;
    for (size_t i = 0; i < sizeof converted; i++)
        converted |= (uint64_t)token->__data[i] << (8 * i);
    return converted;
}
