/* One H5Fopen, H5Fcreate or H5Freopen of a store. It lives until the last of its handles closes.
 * Opens of the same store share its model, and so its objects. */
#ifndef VOL_CORE_OPEN_FILE_H
#define VOL_CORE_OPEN_FILE_H

#include "storage/model/model.h"
#include "vol/core/anchor.h"

/* The numbers of a dataset's chunks, in increasing order. Its holder frees `numbers`. */
typedef struct chunk_list {
    uint64_t *numbers;
    size_t count;
    size_t capacity;
} chunk_list;

/* The chunk lists of the datasets that were last asked about. A file keeps them, since h5py makes
 * a new handle for each f["a"]. */
typedef struct chunk_list_cache {
    struct cached_chunk_list {
        uint64_t token; /* of the dataset; 0 for an empty entry */
        uint64_t revision;
        chunk_list list;
    } entries[4];
    size_t oldest;
} chunk_list_cache;

/* The chunk that was last read or measured in the form that its filters give it. */
typedef struct direct_read_cache {
    uint64_t token; /* of the dataset; 0 for none */
    uint64_t revision;
    hsize_t offset[MAX_RANK];
    uint32_t mask;
    byte_view bytes; /* in the buffer */
    byte_buffer buffer;
} direct_read_cache;

typedef struct vol_file {
    model_file *model;
    vol_anchor *anchor;
    char *name;            /* as the program gave it */
    model_options options; /* of this open */
    hid_t access_list;
    H5F_close_degree_t close_degree;
    unsigned swmr_flags;
    unsigned long number;       /* the same for every open of a store, and no native file's */
    bool expects_no_attributes; /* H5Fset_dset_no_attrs_hint, which only reads back */
    size_t handle_count;
    size_t mount_handle_count;       /* those of them that mounts hold */
    struct vol_mount *mount;         /* by which it lies in another file, or NULL */
    bool was_closed;                 /* by H5Fclose, though its objects may live on */
    bool reported_loss;              /* a close has said that a flush failed */
    struct vol_handle *failed_close; /* the handle whose close has failed, or NULL */
    chunk_list_cache chunk_lists;
    direct_read_cache last_chunk;
    struct vol_file *next; /* in vol_state.open_files */
} vol_file;

/* Takes over the reference to `model`, even when it fails. The caller counts as one handle. The
 * options and the access list are the caller's to set. */
MUST_CHECK int open_file_new(model_file *model, const char *name, vol_file **file,
                             error_report *error);
/* For a handle that ends. The last one frees the file. */
void open_file_release(vol_file *file);

/* As H5Fget_intent gives it. */
unsigned open_file_intent(const vol_file *file);
/* Another open of the same store, or NULL. */
const vol_file *open_file_sibling(const vol_file *file);
/* NULL for a native file that is no anchor. */
vol_file *open_file_of_anchor(const void *native_file);
/* Makes `list` open files as `file` was opened: through this connector, with the same options. */
MUST_CHECK int open_file_pass_on_connector(const vol_file *file, hid_t list, error_report *error);

#endif
