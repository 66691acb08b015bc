/* The link callbacks. */
#ifndef VOL_LINK_LINK_H
#define VOL_LINK_LINK_H

#include <hdf5.h>

extern const H5VL_link_class_t link_callbacks;

/* Those that make a link. */
herr_t link_create(H5VL_link_create_args_t *link, void *object, const H5VL_loc_params_t *location,
                   hid_t creation_list, hid_t access_list, hid_t transfer_list, void **request);
herr_t link_copy(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **request);
herr_t link_move(void *source, const H5VL_loc_params_t *from, void *destination,
                 const H5VL_loc_params_t *to, hid_t creation_list, hid_t access_list,
                 hid_t transfer_list, void **request);

#endif
