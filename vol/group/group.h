/* The group callbacks. */
#ifndef VOL_GROUP_GROUP_H
#define VOL_GROUP_GROUP_H

#include <hdf5.h>

extern const H5VL_group_class_t group_callbacks;

#endif
