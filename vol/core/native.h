/* HDF5's native connector, which serves ordinary files and anchors.
 *
 * Its callbacks are called directly. The H5VL* wrappers would print each error a second time, and
 * would need a copy of the file access list that names the native connector. */
#ifndef VOL_CORE_NATIVE_H
#define VOL_CORE_NATIVE_H

#include "common/error.h"

#include <hdf5.h>

/* Set by native_load, which runs before any file is looked at. */
extern const H5VL_class_t *native_vol;
MUST_CHECK int native_load(error_report *error);

/* What a create callback was given. `name` is NULL for an anonymous object. Not every kind of
 * object has a use for every ID. */
typedef struct create_request {
    H5I_type_t kind;
    const char *name;
    hid_t type_id;
    hid_t space_id;
    hid_t link_list;
    hid_t creation_list;
    hid_t access_list;
} create_request;

/* Each gives NULL with the cause on HDF5's stack. */
void *native_create(void *parent, const H5VL_loc_params_t *location, const create_request *request);
void *native_open(void *parent, const H5VL_loc_params_t *location, H5I_type_t kind,
                  const char *name, hid_t access_list);
herr_t native_close(void *object, H5I_type_t type, hid_t transfer_list, void **request);
/* A dataset's space, or one of its lists. Negative on failure. Safe amid a transfer. */
hid_t native_dataset_get(void *dataset, H5VL_dataset_get_t what);

/* An empty file in memory, with no chunk cache. `owner` is an address that no other such file has.
 * Negative on failure, with the cause on HDF5's stack. */
hid_t native_create_in_memory(const void *owner);
/* Closes the ID of such a file, and gives the file, which no program can then see or count. A
 * negative ID is a failure whose cause is on HDF5's stack. */
MUST_CHECK int native_drop_id(hid_t id, void **file, error_report *error);

#endif
