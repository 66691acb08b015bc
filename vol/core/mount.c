#include "vol/core/mount.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <stdlib.h>

vol_mount *mount_on(const model_object *group)
{
    vol_mount *mount = vol_state.mounts;
    while (mount && mount->point->object != group)
        mount = mount->next;
    return mount;
}

const vol_handle *mount_root_over(const model_object *group)
{
    const vol_mount *mount = mount_on(group);
    if (!mount)
        return NULL;
    /* Keeping to one open of each store rules out a cycle. */
    const vol_mount *next = mount_on(mount->root->object);
    while (next && next->point->file == mount->root->file) {
        mount = next;
        next = mount_on(mount->root->object);
    }
    return mount->root;
}

vol_file *mount_top(const vol_file *file)
{
    while (file->mount)
        file = file->mount->point->file;
    return (vol_file *)file;
}

static bool describe_native(const vol_handle *handle, H5O_info2_t *info)
{
    H5VL_loc_params_t itself = handle_location(handle);
    H5VL_object_get_args_t query = {H5VL_OBJECT_GET_INFO, {.get_info = {H5O_INFO_BASIC, info}}};
    return native_vol->object_cls.get(handle->native, &itself, &query, H5P_DEFAULT, NULL) >= 0;
}

static bool is_same_object(const vol_handle *a, const vol_handle *b)
{
    H5O_info2_t first = {0}, second = {0};
    if (a->tag == HANDLE_STORE || b->tag == HANDLE_STORE)
        return a->file == b->file && a->object == b->object;
    return describe_native(a, &first) && describe_native(b, &second) &&
           first.fileno == second.fileno &&
           token_from_hdf5(&first.token) == token_from_hdf5(&second.token);
}

vol_mount *mount_find(const vol_handle *group)
{
    for (vol_mount *mount = vol_state.mounts; mount; mount = mount->next)
        if (is_same_object(mount->root, group))
            return mount;
    return mount_on(group->object);
}

static bool is_mounted(const vol_handle *file)
{
    for (const vol_mount *mount = vol_state.mounts; mount; mount = mount->next)
        if (mount->root->file == file->file && mount->native_file == file->native)
            return true;
    return false;
}

static int check_mount(const vol_handle *point, const vol_handle *child, error_report *error)
{
    if (is_mounted(child))
        return error_set(error, ERROR_INVALID, "file is already mounted");
    if (point->type != H5I_GROUP)
        return error_set(error, ERROR_INVALID, "mount point is not a group");
    if (mount_on(point->object))
        return error_set(error, ERROR_INVALID, "mount point is already in use");
    if (child->tag == HANDLE_NATIVE)
        return 0;
    for (const vol_handle *above = point; above;
         above = above->file->mount ? above->file->mount->point : NULL)
        if (handle_shares_store(above, child))
            return error_set(error, ERROR_INVALID, "mount would introduce a cycle");
    if (point->file->close_degree != child->file->close_degree)
        return error_set(error, ERROR_INVALID,
                         "mounted file has different file close degree than parent");
    return 0;
}

int mount_add(const vol_handle *point, const vol_handle *child, error_report *error)
{
    vol_mount made = {.native_file = child->native, .next = vol_state.mounts}, *mount = NULL;
    if (check_mount(point, child, error) < 0)
        return -1;
    if (handle_duplicate(point, &made.point, error) == 0 &&
        handle_open_root(child, &made.root, error) == 0 && !(mount = malloc(sizeof *mount)))
        (void)error_no_memory(error);
    if (!mount) {
        handle_free(made.point);
        handle_free(made.root);
        return -1;
    }
    *mount = made;
    vol_state.mounts = mount;
    point->file->mount_handle_count++;
    if (child->tag == HANDLE_STORE) {
        child->file->mount_handle_count++;
        child->file->mount = mount;
    }
    return 0;
}

static void detach(vol_mount *mount)
{
    vol_mount **link = &vol_state.mounts;
    while (*link != mount)
        link = &(*link)->next;
    *link = mount->next;
    mount->point->file->mount_handle_count--;
    if (mount->root->tag == HANDLE_STORE) {
        mount->root->file->mount_handle_count--;
        mount->root->file->mount = NULL;
    }
}

static void remove_unused(const vol_file *file);

/* Passes on to the mounts that were joined only through this one. */
static void release(vol_handle *handle)
{
    const vol_file *file = handle->file;
    bool stays = file && file->mount_handle_count > 0;
    handle_free(handle);
    if (stays)
        remove_unused(file);
}

void mount_remove(vol_mount *mount)
{
    detach(mount);
    release(mount->root);
    release(mount->point);
    free(mount);
}

static bool has_users(const vol_file *file)
{
    return file && file->handle_count > file->mount_handle_count;
}

static void remove_unused(const vol_file *file)
{
    const vol_file *top = mount_top(file);
    vol_mount *first = NULL;
    for (vol_mount *mount = vol_state.mounts; mount; mount = mount->next) {
        if (mount_top(mount->point->file) != top)
            continue;
        if (has_users(mount->point->file) || has_users(mount->root->file))
            return;
        first = mount;
    }
    if (first)
        mount_remove(first);
}

void mount_leave(vol_file *file)
{
    file->mount_handle_count++; /* the closing handle is no user */
    remove_unused(file);
    file->mount_handle_count--;
}

static int flush(const vol_handle *root, error_report *error)
{
    H5VL_file_specific_args_t operation = {H5VL_FILE_FLUSH,
                                           {.flush = {H5I_GROUP, H5F_SCOPE_GLOBAL}}};
    if (root->tag == HANDLE_STORE)
        return handle_flush(root, error);
    return native_vol->file_cls.specific(root->native, &operation, H5P_DEFAULT, NULL) < 0
               ? error_from_hdf5(error, "cannot flush a mounted file")
               : 0;
}

int mount_flush_all(const vol_file *file, error_report *error)
{
    const vol_file *top = mount_top(file);
    int status = model_file_flush(top->model, error);
    for (const vol_mount *mount = vol_state.mounts; mount; mount = mount->next)
        if (mount_top(mount->point->file) == top &&
            flush(mount->root, status < 0 ? ERROR_IGNORED : error) < 0)
            status = -1;
    return status;
}
