/* Files of either kind that are mounted on groups of stores.
 *
 * As in native HDF5, the files that mounts join stay open while the program has any ID in one of
 * their stores. Every open of a store sees its mounts. */
#ifndef VOL_CORE_MOUNT_H
#define VOL_CORE_MOUNT_H

#include "vol/core/handle.h"

typedef struct vol_mount {
    vol_handle *point;
    vol_handle *root;        /* of the mounted file */
    const void *native_file; /* that file, if it is an ordinary one */
    struct vol_mount *next;  /* in vol_state.mounts */
} vol_mount;

/* `point` is a group of a store, and `child` a file. Both are duplicated. */
MUST_CHECK int mount_add(const vol_handle *point, const vol_handle *child, error_report *error);
void mount_remove(vol_mount *mount);
/* Comes before the program's last handle in this file is freed, since HDF5 looks at that handle's
 * ID when another file closes. Removes all mounts that join them, unless another is in use. */
void mount_leave(vol_file *file);

/* The mount on this group, or NULL. */
vol_mount *mount_on(const model_object *group);
/* The root of the last file that is mounted over this group, or NULL. */
const vol_handle *mount_root_over(const model_object *group);
/* The mount whose root or point is the handle's object, or NULL. */
vol_mount *mount_find(const vol_handle *group);
/* The file where absolute paths start. */
vol_file *mount_top(const vol_file *file);
/* Flushes every file that mounts join to this one, and this one. */
MUST_CHECK int mount_flush_all(const vol_file *file, error_report *error);

#endif
