/* HDF5 has no call that makes an H5R_ref_t from a token, or gives its token without opening the
 * target. Every release keeps the token first in the struct, so it is read and set there, and
 * make_local checks that this still holds. */
#include "vol/translate/reference/reference.h"

#include "vol/core/id.h"
#include "vol/core/region_heap.h"
#include "vol/core/report.h"

#include <stdlib.h>
#include <string.h>

void reference_context_clear(reference_context *context)
{
    id_close(context->root_id);
}

/* H5R_ref_t is made and inspected through HDF5's API, which wants an ID in the file. */
static int open_root(reference_context *context, error_report *error)
{
    vol_handle *root;
    if (context->root_id > 0)
        return 0;
    if (handle_for_root(context->file, &root, error) < 0)
        return -1;
    return handle_register(root, &context->root_id, error);
}

static uint64_t token_at(const void *memory, size_t size)
{
    H5O_token_t token = {0};
    memcpy(&token, memory, size);
    return token_from_hdf5(&token);
}

/* Takes over the dataspace, and closes it. */
static int create_region(const value_reference *reference, hid_t location, const char *path,
                         hid_t space_id, H5R_ref_t *made, error_report *error)
{
    if (space_id < 0)
        return error_from_hdf5(error, "cannot make a region reference's dataspace");
    int status = region_select(reference, space_id, error);
    if (status < 0)
        goto done;
    if (H5Rcreate_region(location, path, space_id, H5P_DEFAULT, made) < 0)
        status = error_from_hdf5(error, "cannot make a region reference");
done:
    H5Sclose(space_id);
    return status;
}

/* Only a region reference has a dataspace. */
static int create(const value_reference *reference, hid_t location, const char *path,
                  hid_t space_id, H5R_ref_t *made, error_report *error)
{
    if (reference->region != REGION_ABSENT)
        return create_region(reference, location, path, space_id, made, error);
    herr_t status = reference->attribute
                        ? H5Rcreate_attr(location, path, reference->attribute, H5P_DEFAULT, made)
                        : H5Rcreate_object(location, path, H5P_DEFAULT, made);
    return status < 0 ? error_from_hdf5(error, "cannot make a reference") : 0;
}

/* The target's extent, or an empty one where it is gone. */
static int local_space(model_file *file, const value_reference *reference, hid_t *space_id,
                       error_report *error)
{
    hsize_t extent[MAX_RANK] = {0};
    model_object *target;
    if (model_target_resolve(file, &reference->target, &target, error) == 0) {
        for (unsigned i = 0; model_object_kind(target) == OBJECT_DATASET && i < reference->rank;
             i++)
            extent[i] = model_dataset_space(target)->extent[i];
        model_object_release(target);
    } else if (error->kind != ERROR_NOT_FOUND) {
        return -1;
    }
    *space_id = H5Screate_simple((int)reference->rank, extent, NULL);
    return 0;
}

static int local_token(model_file *file, const value_reference *reference, H5O_token_t *token,
                       error_report *error)
{
    uint64_t number = reference->target.token;
    if (reference->target.path && model_target_token(file, &reference->target, &number, error) < 0)
        return -1;
    *token = token_to_hdf5(number);
    return 0;
}

static int make_local(reference_context *context, const value_reference *reference, H5R_ref_t *made,
                      error_report *error)
{
    model_file *file = context->file->model;
    hid_t space_id = H5I_INVALID_HID;
    H5O_token_t token;
    if (open_root(context, error) < 0 || local_token(file, reference, &token, error) < 0 ||
        (reference->region != REGION_ABSENT &&
         local_space(file, reference, &space_id, error) < 0) ||
        create(reference, context->root_id, ".", space_id, made, error) < 0)
        return -1;
    if (token_at(made, sizeof token) != model_object_token(model_file_root(file))) {
        H5Rdestroy(made);
        return error_set(error, ERROR_UNSUPPORTED, "this HDF5 release's references are not known");
    }
    memcpy(made, &token, sizeof token);
    return 0;
}

static hid_t external_space(hid_t file_id, const char *path)
{
    hid_t dataset_id = H5Dopen2(file_id, path, H5P_DEFAULT);
    if (dataset_id < 0)
        return dataset_id;
    hid_t space_id = H5Dget_space(dataset_id);
    H5Dclose(dataset_id);
    return space_id;
}

/* For writing where the store is open for that, and the other file allows it. */
static hid_t open_in_best_mode(const vol_file *from, const char *name, hid_t access_list)
{
    hid_t file_id = H5I_INVALID_HID;
    H5E_BEGIN_TRY
    {
        if (model_file_is_writable(from->model))
            file_id = H5Fopen(name, H5F_ACC_RDWR, access_list);
    }
    H5E_END_TRY
    return file_id < 0 ? H5Fopen(name, H5F_ACC_RDONLY, access_list) : file_id;
}

static int open_external(const vol_file *from, const char *name, hid_t *file_id,
                         error_report *error)
{
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    if (list < 0)
        return error_from_hdf5(error, "cannot make a file access list");
    int status = open_file_pass_on_connector(from, list, error);
    if (status < 0)
        goto done;
    *file_id = open_in_best_mode(from, name, list);
    if (*file_id < 0)
        status = error_from_hdf5(error, "cannot open %s, where a reference leads", name);
done:
    H5Pclose(list);
    return status;
}

static int make_external(reference_context *context, const value_reference *reference,
                         H5R_ref_t *made, error_report *error)
{
    const char *path = reference->target.path;
    hid_t file_id = H5I_INVALID_HID;
    if (open_external(context->file, reference->file, &file_id, error) < 0)
        return -1;
    hid_t space_id =
        reference->region == REGION_ABSENT ? H5I_INVALID_HID : external_space(file_id, path);
    int status = create(reference, file_id, path, space_id, made, error);
    H5Fclose(file_id);
    return status;
}

static int check_fits(type_class kind, const value_reference *reference, error_report *error)
{
    bool has_region = reference->region != REGION_ABSENT;
    if (kind == TYPE_REFERENCE)
        return 0;
    if (reference->file || reference->attribute)
        return error_set(error, ERROR_INVALID,
                         "an old-style reference cannot hold an attribute or another file");
    if (has_region == (kind == TYPE_REGION_REFERENCE))
        return 0;
    return error_set(error, ERROR_INVALID,
                     has_region ? "an old-style object reference cannot hold a region"
                                : "an old-style region reference needs a region");
}

/* The heap keeps only the selection, so any extent will do. */
static int make_old_region(const value_reference *reference, uint64_t token, void *memory,
                           error_report *error)
{
    static const hsize_t extent[MAX_RANK];
    hid_t space_id = H5Screate_simple((int)reference->rank, extent, NULL);
    if (space_id < 0)
        return error_from_hdf5(error, "cannot make a region reference's dataspace");
    bool failed = region_select(reference, space_id, error) < 0 ||
                  region_heap_add(token, space_id, memory, error) < 0;
    H5Sclose(space_id);
    return failed ? -1 : 0;
}

static int make_old_style(reference_context *context, const value_reference *reference,
                          type_class kind, void *memory, error_report *error)
{
    H5O_token_t token;
    if (check_fits(kind, reference, error) < 0 ||
        local_token(context->file->model, reference, &token, error) < 0)
        return -1;
    if (kind == TYPE_REGION_REFERENCE)
        return make_old_region(reference, token_from_hdf5(&token), memory, error);
    memcpy(memory, &token, sizeof(hobj_ref_t));
    return 0;
}

static int make(reference_context *context, const value_reference *reference,
                type_class memory_kind, void *memory, error_report *error)
{
    H5R_ref_t made;
    if (memory_kind != TYPE_REFERENCE)
        return make_old_style(context, reference, memory_kind, memory, error);
    if ((reference->file ? make_external : make_local)(context, reference, &made, error) < 0)
        return -1;
    memcpy(memory, &made, sizeof made);
    return 0;
}

int reference_read(reference_context *context, byte_view stored, type_class memory_kind,
                   void *memory, error_report *error)
{
    value_reference reference;
    memset(memory, 0, type_reference_size(memory_kind));
    if (stored.size == 0)
        return 0;
    if (value_read_reference(stored, &reference, error) < 0)
        return -1;
    int status = make(context, &reference, memory_kind, memory, error);
    value_reference_clear(&reference);
    return status;
}

static int find_target(model_file *file, model_target *target, error_report *error)
{
    model_object *object;
    if (model_object_open_token(file, target->token, &object, error) < 0)
        return error->kind == ERROR_NOT_FOUND ? 0 : -1;
    int status = model_target_of(object, target, error);
    model_object_release(object);
    return status;
}

typedef ssize_t (*name_getter)(const H5R_ref_t *given, char *name, size_t size);

static ssize_t get_object_name(const H5R_ref_t *given, char *name, size_t size)
{
    return H5Rget_obj_name((H5R_ref_t *)given, H5P_DEFAULT, name, size);
}

static int get_name(name_getter get, const H5R_ref_t *given, char **name, error_report *error)
{
    ssize_t length = get(given, NULL, 0);
    if (length >= 0 && !(*name = calloc((size_t)length + 1, 1)))
        return error_no_memory(error);
    if (length < 0 || get(given, *name, (size_t)length + 1) < 0)
        return error_from_hdf5(error, "cannot inspect a reference");
    return 0;
}

/* The file's name is compared first, since the reference's target may be gone. */
static int leads_here(reference_context *context, H5R_ref_t *given, const char *file_name,
                      bool *is_here, error_report *error)
{
    size_t size = strlen(file_name) + 2;
    char *own_name = calloc(size, 1);
    if (!own_name)
        return error_no_memory(error);
    *is_here =
        H5Fget_name(context->root_id, own_name, size) >= 0 && strcmp(own_name, file_name) == 0;
    free(own_name);
    if (*is_here)
        return 0;
    hid_t object_id = H5Ropen_object(given, H5P_DEFAULT, H5P_DEFAULT);
    if (object_id < 0)
        return error_from_hdf5(error, "cannot follow a reference into %s", file_name);
    const vol_handle *object = handle_of_id(object_id);
    *is_here = object && object->tag == HANDLE_STORE && object->file->model == context->file->model;
    H5Oclose(object_id);
    return 0;
}

static int inspect_region(H5R_ref_t *given, value_reference *reference, error_report *error)
{
    hid_t space_id = H5Ropen_region(given, H5P_DEFAULT, H5P_DEFAULT);
    if (space_id < 0)
        return error_from_hdf5(error, "cannot open a reference's region");
    int status = region_from_space(space_id, reference, error);
    H5Sclose(space_id);
    return status;
}

static int inspect(reference_context *context, H5R_ref_t *given, value_reference *reference,
                   error_report *error)
{
    H5R_type_t kind = H5Rget_type(given);
    bool is_here;
    if (open_root(context, error) < 0 ||
        get_name(H5Rget_file_name, given, &reference->file, error) < 0 ||
        leads_here(context, given, reference->file, &is_here, error) < 0 ||
        (kind == H5R_ATTR && get_name(H5Rget_attr_name, given, &reference->attribute, error) < 0) ||
        (kind == H5R_DATASET_REGION2 && inspect_region(given, reference, error) < 0))
        return -1;
    if (!is_here)
        return get_name(get_object_name, given, &reference->target.path, error);
    free(reference->file);
    reference->file = NULL;
    reference->target.token = token_at(given, sizeof(H5O_token_t));
    return 0;
}

static int inspect_old_region(reference_context *context, const void *memory,
                              value_reference *reference, error_report *error)
{
    hid_t space_id, dataset_id = H5I_INVALID_HID;
    int status = 0;
    if (open_root(context, error) < 0)
        return -1;
    H5E_BEGIN_TRY
    {
        space_id = H5Rget_region(context->root_id, H5R_DATASET_REGION, memory);
        if (space_id >= 0)
            dataset_id = H5Rdereference2(context->root_id, H5P_DEFAULT, H5R_DATASET_REGION, memory);
    }
    H5E_END_TRY
    if (dataset_id >= 0) {
        reference->target.token = model_object_token(handle_of_id(dataset_id)->object);
        status = region_from_space(space_id, reference, error);
    } else {
        report_take(error, "an old-style region reference is not one of this store");
        reference->target.token = region_heap_missing_token();
        reference->region = REGION_NONE;
        status = reference->target.token ? 0 : -1;
    }
    id_close(dataset_id);
    id_close(space_id);
    return status;
}

int reference_write(reference_context *context, type_class memory_kind, const void *memory,
                    type_class stored_kind, byte_buffer *stored, error_report *error)
{
    static const uint8_t NULL_REFERENCE[sizeof(H5R_ref_t)];
    value_reference reference = {0};
    H5R_ref_t given;
    size_t size = type_reference_size(memory_kind);
    if (memcmp(memory, NULL_REFERENCE, size) == 0)
        return 0;
    int status = -1;
    if (memory_kind == TYPE_OBJECT_REFERENCE)
        reference.target.token = token_at(memory, size);
    else if (memory_kind == TYPE_REGION_REFERENCE
                 ? inspect_old_region(context, memory, &reference, error) < 0
                 : inspect(context, memcpy(&given, memory, size), &reference, error) < 0)
        goto done;
    if (check_fits(stored_kind, &reference, error) < 0 ||
        (!reference.file && find_target(context->file->model, &reference.target, error) < 0))
        goto done;
    status = value_append_reference(&reference, stored, error);
done:
    value_reference_clear(&reference);
    return status;
}
