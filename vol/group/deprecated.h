/* H5Giterate and H5Gget_objinfo, which reach a connector as native optional operations. h5py
 * compares and hashes objects by the second. */
#ifndef VOL_OBJECT_GROUP_OLDER_H
#define VOL_OBJECT_GROUP_OLDER_H

#include <hdf5.h>

herr_t group_older_optional(void *object, H5VL_optional_args_t *operation, hid_t transfer_list,
                            void **request);

#endif
