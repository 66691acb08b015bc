/* What HDF5 holds for each object of ours. Every callback goes by its tag: a native handle is
 * handed over to the native connector, and a store handle is served from the model.
 *
 * HDF5 makes one call into the connector at a time, so nothing in vol/ is locked. */
#ifndef VOL_HANDLE_H
#define VOL_HANDLE_H

#include "storage/model/attribute/attribute.h"

#include <hdf5.h>

typedef enum handle_tag {
    HANDLE_STORE,
    HANDLE_NATIVE
} handle_tag;

/* One H5Fopen or H5Fcreate of a store. It lives until the last of its handles closes. */
typedef struct vol_file vol_file;

typedef struct vol_handle {
    const void *signature;
    handle_tag tag;
    H5I_type_t type;
    void *native;
    vol_file *file;
    model_object *object;       /* a file's root group; an attribute's owner */
    model_attribute *attribute; /* of an H5I_ATTR */
    char *path;                 /* by which the program reached `object`, or NULL */
    hid_t access_list;          /* closed with the handle, unless H5P_DEFAULT */
} vol_handle;

/* A handle for a group, dataset or committed type, which it retains. */
MUST_CHECK int handle_for_object(vol_file *file, model_object *object, vol_handle **handle,
                                 error_report *error);
/* Takes over the reference to `attribute`, even when it fails. */
MUST_CHECK int handle_for_attribute(const vol_handle *owner, model_attribute *attribute,
                                    vol_handle **handle, error_report *error);
MUST_CHECK int handle_for_file(vol_file *file, vol_handle **handle, error_report *error);
/* Another handle for the group, dataset or committed type of a store handle. */
MUST_CHECK int handle_duplicate(const vol_handle *original, vol_handle **handle,
                                error_report *error);
/* Takes over `native`. Gives NULL when that is NULL, or with an error pushed. */
vol_handle *handle_for_native(void *native, H5I_type_t type);
/* For a handle of either kind that has no ID. NULL is allowed. */
void handle_free(vol_handle *handle);
/* The close callback of every kind of object. */
herr_t handle_close(void *object, hid_t transfer_list, void **request);
/* Tells a handle from one of the native connector's own files. */
bool handle_is_ours(const void *pointer);

/* This and handle_of_id are in anchor.c, since they must get past the anchor.
 * Gives the handle an ID, which then owns it. A failure frees it. Only inside a callback. */
MUST_CHECK int handle_register(vol_handle *handle, hid_t *id, error_report *error);
/* A new ID for the object of a handle of either kind: the root group for a file, and the owner for
 * an attribute. The caller closes it with H5Oclose. */
MUST_CHECK int handle_open_id(const vol_handle *handle, hid_t *id, error_report *error);
/* Borrowed. NULL for an ID that is not this connector's, such as a transient datatype. */
vol_handle *handle_of_id(hid_t id);
/* Whether both are store handles, of one store. */
bool handle_shares_store(const vol_handle *a, const vol_handle *b);

/* A location that is the handle's own object, and one that is a path from it. */
H5VL_loc_params_t handle_location(const vol_handle *handle);
H5VL_loc_params_t handle_location_of(const vol_handle *handle, const char *path);

/* Of a store handle. */
model_file *handle_model_file(const vol_handle *handle);
/* Fails with ERROR_READ_ONLY unless this open of the store was for writing. */
MUST_CHECK int handle_check_writable(const vol_handle *handle, error_report *error);

/* An old-style object reference is the first 8 bytes of a token. */
H5O_token_t token_to_hdf5(uint64_t token);
uint64_t token_from_hdf5(const H5O_token_t *token);

/* Gives a name or comment as HDF5 does: cut to fit `size` with its NUL, and its whole length.
 * `buffer` and `length` may be NULL. */
void text_to_hdf5(const char *text, char *buffer, size_t size, size_t *length);

#endif
