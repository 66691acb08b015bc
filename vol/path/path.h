/* Following paths, through hard, soft and external links.
 *
 * A path may start in a file of either kind, and an external link in a store may lead to either,
 * so the handle that results has its own tag. The caller frees it. */
#ifndef VOL_LINK_PATH_H
#define VOL_LINK_PATH_H

#include "vol/core/handle.h"

/* HDF5 leaves this to the connector. The functions below do it themselves. */
MUST_CHECK int path_check_access_list(hid_t access_list, error_report *error);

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
/* For a new link. In a store it checks that the file is writable, makes the groups on the way
 * if the link creation list says so, and checks that the name is free. A NULL path gives a site
 * with no name, for an anonymous object. */
MUST_CHECK int path_make_site(const vol_handle *start, const char *path, hid_t creation_list,
                              hid_t access_list, link_site *site, error_report *error);
/* The object that the link of a site leads to. */
MUST_CHECK int site_open(const link_site *site, hid_t access_list, vol_handle **object,
                         error_report *error);
/* Whether there is such an object. A soft link whose path breaks off midway is an error. */
MUST_CHECK int site_leads_on(const link_site *site, hid_t access_list, bool *leads_on,
                             error_report *error);
/* Of a site in a store. Borrows from it. */
model_place site_place(const link_site *site);
/* A handle for an object just made at a site in a store. Takes over the reference. */
MUST_CHECK int site_make_handle(const link_site *site, model_object *object, vol_handle **handle,
                                error_report *error);
void site_free(link_site *site);

/* What H5Iget_name gives for a store handle, from malloc. NULL when no link leads to it. */
MUST_CHECK int path_of_handle(const vol_handle *handle, char **path, error_report *error);

#endif
