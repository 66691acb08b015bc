/* How `h5zarr convert` steers H5Ocopy. Private to one build of the command and the plugin.
 *
 * The command inserts a pointer to a guide into the object copy list. The source group's
 * attributes, comment and links then go into the destination group itself, which exists already. */
#ifndef VOL_COPY_GUIDE_H
#define VOL_COPY_GUIDE_H

#include "common/error.h"

#include <hdf5.h>

#define CONVERT_GUIDE_PROPERTY "vol-zarr " VOL_ZARR_VERSION " convert guide"

typedef struct convert_guide {
    void *context;
    /* May change the dataspace and the creation list that a dataset's copy is about to get. */
    int (*adjust)(void *context, hid_t original, hid_t space, hid_t list, error_report *error);
    /* Copies a new dataset's elements, or leaves `copied` false to have that done as usual. It
     * does so for every type that holds references. */
    int (*copy_values)(void *context, hid_t original, hid_t copy, bool *copied,
                       error_report *error);
} convert_guide;

#endif
