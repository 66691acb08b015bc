/* Following paths, through links of every class, and through mounts.
 *
 * A path may start in a file of either kind, and an external link in a store may lead to either,
 * so the handle that results has its own tag. The caller frees it. `access_list` is a link access
 * list, or H5P_DEFAULT. */
#ifndef VOL_PATH_PATH_H
#define VOL_PATH_PATH_H

#include "vol/path/link.h"

/* HDF5 leaves this check to the connector. The functions below make it themselves. */
MUST_CHECK int path_check_access_list(hid_t access_list, error_report *error);

/* The object that `path` names. */
MUST_CHECK int path_open(const vol_handle *start, const char *path, hid_t access_list,
                         vol_handle **object, error_report *error);

/* The link that `path` names, which need not exist. After a failure of either of these two the
 * location is empty. */
MUST_CHECK int path_locate_link(const vol_handle *start, const char *path, hid_t access_list,
                                link_location *location, error_report *error);
/* For a new link. In a store it checks that the file is writable, makes intermediate groups if the
 * link creation list says so, and checks that the name is free. A NULL path gives a location with
 * no name, for an anonymous object. */
MUST_CHECK int path_locate_new_link(const vol_handle *start, const char *path, hid_t creation_list,
                                    hid_t access_list, link_location *location,
                                    error_report *error);

/* The object that a link leads to. */
MUST_CHECK int path_follow_link(const link_location *location, hid_t access_list,
                                vol_handle **object, error_report *error);
/* Whether there is such an object. A soft link whose path breaks off midway is an error. */
MUST_CHECK int path_link_resolves(const link_location *location, hid_t access_list, bool *resolves,
                                  error_report *error);

/* What H5Iget_name gives for a store handle, from malloc. NULL when no link leads to it. */
MUST_CHECK int path_of_handle(const vol_handle *handle, char **path, error_report *error);

#endif
