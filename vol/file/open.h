/* How an open of a store begins and ends, and the IDs that belong to it. */
#ifndef VOL_FILE_OPEN_H
#define VOL_FILE_OPEN_H

#include "vol/core/handle.h"

/* What H5Fcreate or H5Fopen was given. */
typedef struct open_request {
    const char *name;
    unsigned flags;
    hid_t access_list;
    model_options options;
} open_request;

/* Each gives the first handle of a new open. */
MUST_CHECK int file_create_store(const open_request *request, const model_properties *properties,
                                 vol_handle **handle, error_report *error);
MUST_CHECK int file_open_store(const open_request *request, vol_handle **handle,
                               error_report *error);
MUST_CHECK int file_reopen_store(const vol_file *file, vol_handle **handle, error_report *error);

/* The IDs that H5Fget_obj_ids gives for `types`: up to `limit`, into `ids` unless that is NULL. */
MUST_CHECK int file_list_ids(const vol_file *file, unsigned types, hid_t *ids, size_t limit,
                             size_t *count, error_report *error);
/* Does what the close degree asks before the file's ID closes. */
MUST_CHECK int file_prepare_close(vol_file *file, error_report *error);
/* Ends the opens whose last close failed and whose ID is gone all the same, as after H5Dclose. */
void file_end_abandoned(void);

#endif
