/* H5Fmount and H5Funmount, which reach a connector as operations on a group. */
#include "vol/core/mount.h"
#include "vol/group/group.h"
#include "vol/path/lookup.h"

/* HDF5 follows paths in an ordinary file without asking the connector. */
static herr_t run_natively(const vol_handle *group, const char *path,
                           H5VL_group_specific_args_t operation)
{
    if (operation.op_type == H5VL_GROUP_UNMOUNT) {
        operation.args.unmount.name = path;
    } else {
        const vol_handle *child = operation.args.mount.child_file;
        if (child->tag == HANDLE_STORE)
            return report_refuse(H5E_FILE, ERROR_UNSUPPORTED,
                                 "a Zarr store cannot be mounted on an ordinary HDF5 file");
        operation.args.mount.name = path;
        operation.args.mount.child_file = child->native;
    }
    return native_vol->group_cls.specific(group->native, &operation, H5P_DEFAULT, NULL);
}

static int mount_in_store(const vol_handle *start, const vol_handle *point, const vol_handle *child,
                          error_report *error)
{
    if (mount_top(point->file) != mount_top(start->file))
        return error_set(error, ERROR_INVALID, "mount path cannot contain links to external files");
    return mount_add(point, child, error);
}

herr_t group_mount_or_unmount(const vol_handle *start, const H5VL_group_specific_args_t *operation)
{
    bool mounts = operation->op_type == H5VL_GROUP_MOUNT;
    const char *path = mounts ? operation->args.mount.name : operation->args.unmount.name;
    if (start->tag == HANDLE_NATIVE)
        return run_natively(start, path, *operation);

    error_report error;
    vol_lookup found;
    H5VL_loc_params_t location = handle_location_of(start, path);
    if (lookup_object(start, &location, &found, &error) < 0)
        return report_push(&error, H5E_FILE);
    vol_mount *mount = mounts ? NULL : mount_find(found.handle);
    int status = 0;
    if (mount)
        mount_remove(mount);
    else if (found.native)
        status = run_natively(found.handle, ".", *operation);
    else if (mounts)
        status = mount_in_store(start, found.handle, operation->args.mount.child_file, &error);
    else
        status = error_set(&error, ERROR_INVALID, "'%s' is not a mount point", path);
    return lookup_finish(&found, status, &error, H5E_FILE);
}
