/* The group callbacks. */
#ifndef VOL_GROUP_GROUP_H
#define VOL_GROUP_GROUP_H

#include <hdf5.h>

extern const H5VL_group_class_t group_callbacks;

/* H5Giterate and H5Gget_objinfo, which reach a connector as native optional operations. h5py
 * compares and hashes objects by the second. */
herr_t group_deprecated(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                        void **request);

#endif
