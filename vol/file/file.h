/* The file callbacks. */
#ifndef VOL_FILE_FILE_H
#define VOL_FILE_FILE_H

#include "vol/core/handle.h"

extern const H5VL_file_class_t file_callbacks;

/* Those that take a name, and so decide between a store and an ordinary file. */
void *file_create(const char *name, unsigned flags, hid_t creation_list, hid_t access_list,
                  hid_t transfer_list, void **request);
void *file_open(const char *name, unsigned flags, hid_t access_list, hid_t transfer_list,
                void **request);
herr_t file_is_accessible(H5VL_file_specific_args_t *arguments, hid_t transfer_list,
                          void **request);
herr_t file_delete(H5VL_file_specific_args_t *arguments, hid_t transfer_list, void **request);

/* The H5VL_NATIVE_FILE_* operations, and whether a store has one. */
herr_t file_optional(void *object, H5VL_optional_args_t *arguments, hid_t transfer_list,
                     void **request);
bool file_supports(int operation);
MUST_CHECK int file_get_image(const vol_handle *store,
                              const H5VL_native_file_get_file_image_t *request,
                              error_report *error);

#endif
