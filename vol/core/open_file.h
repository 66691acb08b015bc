/* One open of a store. Opens of the same store share its model, and so its objects. */
#ifndef VOL_FILE_OPEN_FILE_H
#define VOL_FILE_OPEN_FILE_H

#include "vol/core/anchor.h"
#include "vol/dataset/listings.h"

struct vol_file {
    model_file *model;
    vol_anchor *anchor;
    char *name; /* as the program gave it */
    hid_t access_list;
    H5F_close_degree_t close_degree;
    unsigned swmr_flags;
    unsigned long number;       /* the same for every open of a store, and no native file's */
    bool expects_no_attributes; /* H5Fset_dset_no_attrs_hint, which only reads back */
    size_t handle_count;
    bool was_closed;         /* by H5Fclose, though its objects may live on */
    bool reported_loss;      /* a close has said that a flush failed */
    vol_handle *unclosed;    /* the handle whose close has failed */
    chunk_listings listings; /* not the handle's, since h5py makes one for each f["a"] */
    vol_file *next;
};

/* Gives the file's first handle. Takes over the reference to `model`, even when it fails. */
MUST_CHECK int open_file_start(model_file *model, const char *name, unsigned flags,
                               hid_t access_list, vol_handle **handle, error_report *error);
/* For a handle that ends. */
void open_file_release(vol_file *file);
MUST_CHECK int open_file_flush(vol_file *file, error_report *error);

/* Ends the opens whose last close failed and whose ID is gone all the same, as after H5Dclose. */
void open_file_end_abandoned(void);

/* The IDs that H5Fget_obj_ids gives for `types`: up to `limit`, into `ids` unless that is NULL. */
MUST_CHECK int open_file_list_ids(const vol_file *file, unsigned types, hid_t *ids, size_t limit,
                                  size_t *count, error_report *error);
/* Does what the close degree asks before the file's ID closes. */
MUST_CHECK int open_file_prepare_close(vol_file *file, error_report *error);

#endif
