/* H5Fget_file_image. An image is for opening in memory, which only a native file can be, so a
 * store gives that of a native copy. */
#include "vol/copy/copy.h"
#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/file/file.h"
#include "vol/translate/properties/properties.h"

#include <stdio.h>

enum {
    GROWTH_STEP = 1 << 20
};

/* Through this connector, since HDF5 copies links only between files of one. */
static int create_in_memory(const vol_file *like, hid_t *file, error_report *error)
{
    char name[64];
    snprintf(name, sizeof name, "/dev/null/image-%p", (const void *)like);
    const model_properties *properties = model_object_properties(model_file_root(like->model));
    hid_t creation = 0, access = H5Pcreate(H5P_FILE_ACCESS);
    int status = -1;
    if (open_file_pass_on_connector(like, access, error) < 0 ||
        properties_to_hdf5(PROPERTIES_OF_FILE, properties, &creation, error) < 0)
        goto done;
    /* The oldest format that holds large attributes. */
    if (H5Pset_fapl_core(access, GROWTH_STEP, false) < 0 ||
        H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST) < 0 ||
        (*file = H5Fcreate(name, H5F_ACC_EXCL, creation, access)) < 0)
        report_take(error, "cannot make an in-memory HDF5 file");
    else
        status = 0;
done:
    id_close(creation);
    id_close(access);
    return status;
}

/* HDF5's own H5Fget_file_image spoils the checksum of this format's superblock. */
static int take_bytes(hid_t file, const H5VL_native_file_get_file_image_t *request,
                      error_report *error)
{
    ssize_t size;
    void *memory;
    if (H5Fflush(file, H5F_SCOPE_LOCAL) < 0 || (size = H5Fget_file_image(file, NULL, 0)) < 0 ||
        H5Fget_vfd_handle(file, H5P_DEFAULT, &memory) < 0)
        return error_from_hdf5(error, "cannot get it from HDF5");
    if (request->buf && request->buf_size < (size_t)size)
        return error_set(error, ERROR_INVALID, "the buffer is too small");
    if (request->buf)
        memcpy(request->buf, *(void **)memory, (size_t)size);
    *request->image_len = (size_t)size;
    return 0;
}

static int make_image(const vol_handle *store, const H5VL_native_file_get_file_image_t *request,
                      error_report *error)
{
    hid_t source = 0, copy = 0;
    bool failed = handle_open_id(store, &source, error) < 0 ||
                  create_in_memory(store->file, &copy, error) < 0 ||
                  copy_file(source, copy, NULL, error) < 0 || take_bytes(copy, request, error) < 0;
    id_close(copy);
    id_close(source);
    return failed ? error_wrap(error, "cannot make an image of %s", store->file->name) : 0;
}

int file_get_image(const vol_handle *store, const H5VL_native_file_get_file_image_t *request,
                   error_report *error)
{
    int status;
    H5E_BEGIN_TRY
    status = make_image(store, request, error);
    H5E_END_TRY
    return status;
}
