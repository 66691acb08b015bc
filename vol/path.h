/* Following paths, through hard, soft, external and user-defined links.
 *
 * A path may start in a file of either kind, and an external link in a store may lead to either,
 * so the handle that results has its own tag. The caller frees it. */
#ifndef VOL_PATH_H
#define VOL_PATH_H

#include "vol/handle.h"

/* The object that `path` names. `access_list` is a link access list, or H5P_DEFAULT. */
MUST_CHECK int path_open(const vol_handle *start, const char *path, hid_t access_list,
                         vol_handle **object, error_report *error);
/* The object that a callback's location names. */
MUST_CHECK int path_open_location(const vol_handle *start, const H5VL_loc_params_t *location,
                                  vol_handle **object, error_report *error);

/* A link, which need not exist. In a store `name` is one name in `group`, or "." where the path
 * names the group itself. In a native file it is the rest of the path. */
typedef struct link_site {
    vol_handle *group;
    char *name;
    bool utf8;
} link_site;

MUST_CHECK int path_find_site(const vol_handle *start, const char *path, hid_t access_list,
                              link_site *site, error_report *error);
/* For a new link. In a store it checks that the file is writable, and makes the groups on the way
 * if the link creation list says so. */
MUST_CHECK int path_make_site(const vol_handle *start, const char *path, hid_t creation_list,
                              hid_t access_list, link_site *site, error_report *error);
/* Of a site in a store. Borrows from it. */
model_place site_place(const link_site *site);
void site_free(link_site *site);

#endif
