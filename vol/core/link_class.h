/* The callbacks of a class of user-defined links (H5Lregister), for a link in a store.
 *
 * HDF5 shows a class to no connector. So the link is put in a stand-in, a native file in memory,
 * and the operation is done there. The IDs that HDF5 makes for a callback are given the store's
 * group and file in place of the stand-in's. */
#ifndef VOL_CORE_LINK_CLASS_H
#define VOL_CORE_LINK_CLASS_H

#include "vol/core/handle.h"

static inline bool link_class_is_user_defined(unsigned link_class)
{
    return link_class > H5L_TYPE_EXTERNAL;
}

/* Whether it is also registered. The functions below fail for any other class. */
bool link_class_is_known(unsigned link_class);

/* Each runs the callbacks that native HDF5 runs, and changes nothing in the store itself. */
MUST_CHECK int link_class_create(const vol_handle *group, const model_link *link,
                                 error_report *error);
MUST_CHECK int link_class_delete(const vol_handle *group, const model_link *link,
                                 error_report *error);
/* `group` and `name` are the link's new place. */
MUST_CHECK int link_class_copy(const vol_handle *group, const char *name, const model_link *link,
                               bool moving, error_report *error);
MUST_CHECK int link_class_follow(const vol_handle *group, const model_link *link,
                                 vol_handle **object, error_report *error);
/* What H5Lget_info and H5Lget_val give. */
MUST_CHECK int link_class_value_size(const model_link *link, size_t *size, error_report *error);
MUST_CHECK int link_class_value(const model_link *link, void *buffer, size_t size,
                                error_report *error);

/* An ordinary file takes or shows the value of a link only while its class is registered. This
 * registers one that does nothing else, for the caller to unregister. */
MUST_CHECK int link_class_register_plain(H5L_type_t link_class, error_report *error);

/* For the wrap and close callbacks, while vol_state.stand_in is set. */

/* Gives whether the native object is the stand-in's, and then the handle for it, or NULL. */
bool link_class_substitute(void *native, H5I_type_t type, vol_handle **handle);
/* Gives whether it has kept the object, which was the last to be unwrapped. */
bool link_class_note_close(const vol_handle *handle);

#endif
