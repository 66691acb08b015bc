/* A store's links, as HDF5 describes and walks them. */
#ifndef VOL_LINK_H
#define VOL_LINK_H

#include "vol/path/path.h"

/* Fails unless the store handle is a group that has this index. */
MUST_CHECK int link_check_index(const vol_handle *group, H5_index_t index, error_report *error);
/* The link at a position, where the order may run either way. */
MUST_CHECK int link_at(model_object *group, H5_index_t index, H5_iter_order_t order,
                       hsize_t position, model_link *link, error_report *error);
/* Its name, from malloc. The path in `where` has been followed to `group`. */
MUST_CHECK int link_name_at(const vol_handle *group, const H5VL_loc_by_idx_t *where, char **name,
                            error_report *error);
/* Fails where there is no such link. */
MUST_CHECK int link_find(const link_site *site, model_link *link, error_report *error);
/* For a hard link it also gives the object, unless `object` is NULL. */
MUST_CHECK int link_describe(model_object *group, const model_link *link, H5L_info2_t *info,
                             model_object **object, error_report *error);

/* The create, copy and move callbacks. */
herr_t link_create(H5VL_link_create_args_t *link, void *object, const H5VL_loc_params_t *location,
                   hid_t creation_list, hid_t access_list, hid_t transfer_list, void **request);
herr_t link_copy(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **request);
herr_t link_move(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **request);

#endif
