/* What HDF5 holds for each object of ours. Every callback goes by its tag: a native handle is
 * handed over to the native connector, and a store handle is served from the model. */
#ifndef VOL_HANDLE_H
#define VOL_HANDLE_H

#include "storage/model/attribute.h"

#include <hdf5.h>

typedef enum handle_tag {
    HANDLE_STORE,
    HANDLE_NATIVE
} handle_tag;

/* One H5Fopen or H5Fcreate of a store. It lives until the last of its handles closes. */
typedef struct vol_file vol_file;

typedef struct vol_handle {
    handle_tag tag;
    H5I_type_t type;
    void *native;
    vol_file *file;
    model_object *object;       /* a file's root group; an attribute's owner */
    model_attribute *attribute; /* of an H5I_ATTR */
} vol_handle;

#endif
