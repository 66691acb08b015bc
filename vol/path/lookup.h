/* What a callback acts on, once its location parameters are followed as far as stores go. A path
 * that starts in a store may end in an ordinary file, so a callback goes by what was found:
 *
 *     if (lookup_object(object, location, &found, &error) < 0)
 *         return report_push(&error, H5E_OHDR);
 *     int status = found.native ? native_vol->...(found.native, &found.location, ...)
 *                               : serve(found.handle, &error);
 *     return lookup_finish(&found, status, &error, H5E_OHDR);
 */
#ifndef VOL_PATH_LOOKUP_H
#define VOL_PATH_LOOKUP_H

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/path/path.h"

typedef struct vol_lookup {
    const vol_handle *handle;
    void *native;               /* the handle's; NULL in a store */
    H5VL_loc_params_t location; /* what is left to follow, from the handle */
    link_location link;         /* owns what had to be opened */
} vol_lookup;

/* After a failure of these three there is nothing to finish. */

/* The object that the location names. */
MUST_CHECK int lookup_object(const vol_handle *start, const H5VL_loc_params_t *location,
                             vol_lookup *found, error_report *error);
/* The same, but for a location by index: the object whose attributes or links it counts in. */
MUST_CHECK int lookup_owner(const vol_handle *start, const H5VL_loc_params_t *location,
                            vol_lookup *found, error_report *error);
/* The group that holds the link that the location names, and in a store the link's name. */
MUST_CHECK int lookup_link(const vol_handle *start, const H5VL_loc_params_t *location,
                           vol_lookup *found, error_report *error);

/* Frees what was opened, and gives `status`. It pushes the report of a failure in a store; the
 * native connector has pushed its own. */
#define lookup_finish(found, status, error, major)                                                 \
    (link_location_clear(&(found)->link),                                                          \
     (status) < 0 && !(found)->native ? report_push(error, major) : (status))

/* Opens the object that a location names, in a file of either kind. */
MUST_CHECK int lookup_open(const vol_handle *start, const H5VL_loc_params_t *location,
                           vol_handle **object, error_report *error);

#endif
