/* A dataset's creation list: the properties of any object, and its layout and fill value. */
#ifndef VOL_DATASET_PROPERTIES_H
#define VOL_DATASET_PROPERTIES_H

#include "vol/core/handle.h"

/* What H5Dcreate was given. */
typedef struct dataset_request {
    vol_file *file;
    hid_t type_id;
    hid_t list;
    const model_type *type;
    const model_space *space;
} dataset_request;

/* Fills `properties`, for properties_clear, after the checks that native HDF5 makes. A failure
 * leaves them empty. */
MUST_CHECK int dataset_properties_from_hdf5(const dataset_request *request,
                                            model_properties *properties, error_report *error);
/* A new list, which the caller closes. Another program's array shows its chunks, its fill value
 * and the filters nearest to its codecs. */
MUST_CHECK int dataset_properties_to_hdf5(const vol_handle *dataset, hid_t *list,
                                          error_report *error);
/* For a dataset of either kind, a new list that has at least its fill value. The caller closes it,
 * after a failure too. */
MUST_CHECK int dataset_list_with_fill(const vol_handle *dataset, hid_t *list, error_report *error);

/* Those checks. It also lets each filter fit its parameters to the dataset. */
MUST_CHECK int dataset_check(const dataset_request *request, model_properties *properties,
                             error_report *error);
MUST_CHECK int dataset_check_external_type(const model_type *type, error_report *error);
/* A native dataset in memory, with no ID. `owner` is an address that no other such dataset has. */
MUST_CHECK int dataset_create_stand_in(const void *owner, const model_type *type,
                                       const model_space *space, hid_t list, vol_handle **dataset,
                                       error_report *error);

/* Whether the type holds a sequence or a string of variable length. */
bool dataset_type_has_sequence(const model_type *type);

#endif
