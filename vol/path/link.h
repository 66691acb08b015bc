/* One link of a group, by its name or by its position in an index. */
#ifndef VOL_PATH_LINK_H
#define VOL_PATH_LINK_H

#include "vol/core/handle.h"

/* Where a link is, or will be. In a store `name` is one name in `group`, or "." where the path
 * names the group itself. In an ordinary file it is the rest of the path. It owns both. */
typedef struct link_location {
    vol_handle *group;
    char *name;
    bool utf8;
} link_location;

void link_location_clear(link_location *location);

/* The rest are for groups in stores. A model_link is borrowed from its group. */

/* Borrows from the location. */
model_place link_location_place(const link_location *location);
/* Notes that the program reached the handle's object through this link. */
MUST_CHECK int link_name_handle(const link_location *location, vol_handle *handle,
                                error_report *error);
/* A handle, so named, for the link's object. Takes over the reference, even when it fails. */
MUST_CHECK int link_make_handle(const link_location *location, model_object *object,
                                vol_handle **handle, error_report *error);

MUST_CHECK int link_try_find(const link_location *location, model_link *link, bool *found,
                             error_report *error);
/* Fails where there is no such link. */
MUST_CHECK int link_find(const link_location *location, model_link *link, error_report *error);

/* Fails unless the handle is a group that has this index. */
MUST_CHECK int link_check_index(const vol_handle *group, H5_index_t index, error_report *error);
/* The link at a position, where the order may run either way. */
MUST_CHECK int link_at(model_object *group, H5_index_t index, H5_iter_order_t order,
                       hsize_t position, model_link *link, error_report *error);

#endif
