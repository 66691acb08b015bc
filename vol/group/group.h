/* The group callbacks. */
#ifndef VOL_GROUP_GROUP_H
#define VOL_GROUP_GROUP_H

#include "vol/core/handle.h"

extern const H5VL_group_class_t group_callbacks;

herr_t group_mount_or_unmount(const vol_handle *start, const H5VL_group_specific_args_t *operation);

#endif
