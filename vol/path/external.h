/* Finding the file of a store's external link, in the places where HDF5 looks. */
#ifndef VOL_PATH_EXTERNAL_H
#define VOL_PATH_EXTERNAL_H

#include "vol/core/handle.h"

typedef struct external_link {
    const vol_file *parent;
    byte_view value;        /* as H5Lget_val gives it */
    hid_t access_list;      /* a link access list, not H5P_DEFAULT */
    const char *group_path; /* of the link's group; only the program's callback needs it */
} external_link;

/* Whether the list has a callback of H5Pset_elink_cb. */
bool external_has_callback(hid_t access_list);
/* Gives a handle for the root group of a file of either kind. `path` is that of the object in the
 * file, and points into the link's value. */
MUST_CHECK int external_open(const external_link *link, vol_handle **root, const char **path,
                             error_report *error);

/* Where a file that another one names may be. */
typedef struct external_places {
    const char *variable; /* of the environment, which may list directories */
    const char *prefix;   /* may be empty */
    const char *parent_name;
    const char *parent_location;
} external_places;

/* Offers each name in HDF5's order, until `visit` gives true. NULL means that memory ran out. */
void external_search(const external_places *places, const char *name,
                     bool (*visit)(void *context, const char *name), void *context);
/* Closes a file's ID without a flush, and gives a handle for its root group. */
MUST_CHECK int external_exchange_for_root(hid_t file_id, vol_handle **root, error_report *error);

#endif
