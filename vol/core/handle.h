/* What HDF5 holds for each object of ours. Every callback goes by its tag: a native handle is
 * passed through to the native connector, and a store handle is served from the model. */
#ifndef VOL_CORE_HANDLE_H
#define VOL_CORE_HANDLE_H

#include "vol/core/open_file.h"

typedef enum handle_tag {
    HANDLE_STORE,
    HANDLE_NATIVE
} handle_tag;

typedef struct vol_handle {
    const void *signature;
    handle_tag tag;
    H5I_type_t type;
    void *native; /* NULL in a store handle, which has the members below */
    vol_file *file;
    model_object *object;       /* a file's root group; an attribute's owner */
    model_attribute *attribute; /* of an H5I_ATTR */
    char *path;                 /* by which the program reached `object`, or NULL */
    hid_t access_list;          /* closed with the handle, unless H5P_DEFAULT */
    /* Of a dataset of either kind: see dataset/sources.h. */
    struct dataset_sources *sources;
    bool is_ordinary; /* a native one is known to need none */
} vol_handle;

MUST_CHECK int handle_for_file(vol_file *file, vol_handle **handle, error_report *error);
MUST_CHECK int handle_for_root(vol_file *file, vol_handle **handle, error_report *error);
/* For a group, dataset or committed type, which it retains. */
MUST_CHECK int handle_for_object(vol_file *file, model_object *object, vol_handle **handle,
                                 error_report *error);
/* Takes over the reference to `attribute`, even when it fails. */
MUST_CHECK int handle_for_attribute(const vol_handle *owner, model_attribute *attribute,
                                    vol_handle **handle, error_report *error);
/* For the object of a handle of either kind: the root group of a file, the owner of an attribute.
 */
MUST_CHECK int handle_duplicate(const vol_handle *original, vol_handle **handle,
                                error_report *error);
/* Takes over `native`. Gives NULL when that is NULL, or with an error pushed. */
vol_handle *handle_for_native(void *native, H5I_type_t type);
/* For the object at a location in an ordinary file. */
MUST_CHECK int handle_open_native(const vol_handle *start, const H5VL_loc_params_t *location,
                                  vol_handle **handle, error_report *error);
/* For the root group of the file of a handle of either kind. */
MUST_CHECK int handle_open_root(const vol_handle *start, vol_handle **handle, error_report *error);

/* For a handle of either kind that has no ID. Takes NULL. */
void handle_free(vol_handle *handle);
/* The close callback of every kind of object. A store is flushed when its file ID closes, and when
 * its last handle does. */
herr_t handle_close(void *object, hid_t transfer_list, void **request);

/* Tells a handle from one of the native connector's own files. */
bool handle_is_ours(const void *pointer);
/* What the native connector is to be given: for a store handle, the anchor's object. */
void *handle_native_object(const vol_handle *handle);
/* Whether both are store handles, of one store. */
bool handle_shares_store(const vol_handle *a, const vol_handle *b);

/* A location that is the handle's own object, and one that is a path from it. */
H5VL_loc_params_t handle_location(const vol_handle *handle);
H5VL_loc_params_t handle_location_of(const vol_handle *handle, const char *path);

/* Of a store handle. Fails with ERROR_READ_ONLY unless the store is open for writing. */
MUST_CHECK int handle_check_writable(const vol_handle *handle, error_report *error);
/* Flushing an object flushes its whole store. Does nothing in a read-only one. */
MUST_CHECK int handle_flush(const vol_handle *handle, error_report *error);

/* An old-style object reference is the first 8 bytes of a token. */
H5O_token_t token_to_hdf5(uint64_t token);
uint64_t token_from_hdf5(const H5O_token_t *token);

#endif
