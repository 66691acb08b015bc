#include "vol/file/access.h"

#include "vol/core/open_file.h"
#include "vol/translate/properties/settings.h"
#include "vol/core/report.h"

#include <stdlib.h>

int access_check_for_creation(hid_t list, const model_properties *properties, error_report *error)
{
    size_t size;
    if (H5Pget_page_buffer_size(list, &size, NULL, NULL) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    uint64_t page = settings_page_size(properties);
    if (size && !page)
        return error_set(error, ERROR_INVALID, "a page buffer needs the paged file space strategy");
    if (size && size < page)
        return error_set(error, ERROR_INVALID, "the page buffer is smaller than one page");
    return 0;
}

/* A native file's buffer holds a whole number of pages, and one with no pages has none. */
static herr_t fit_page_buffer(hid_t list, uint64_t page)
{
    size_t size;
    unsigned metadata_share, data_share;
    if (H5Pget_page_buffer_size(list, &size, &metadata_share, &data_share) < 0)
        return -1;
    if (size == 0)
        return 0;
    if (page == 0)
        return H5Pset_page_buffer_size(list, 0, 0, 0);
    return H5Pset_page_buffer_size(list, size < page ? page : size - size % page, metadata_share,
                                   data_share);
}

int access_keep(vol_file *file, hid_t list, error_report *error)
{
    uint64_t page = settings_page_size(model_object_properties(model_file_root(file->model)));
    file->access_list = H5Pcopy(list);
    if (file->access_list < 0 || H5Pget_fclose_degree(list, &file->close_degree) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    if (file->close_degree == H5F_CLOSE_DEFAULT)
        file->close_degree = H5F_CLOSE_WEAK;
    if (H5Pset_fclose_degree(file->access_list, file->close_degree) < 0 ||
        fit_page_buffer(file->access_list, page) < 0)
        return error_from_hdf5(error, "cannot keep the file access list");
    return 0;
}

int access_use_connector(hid_t list, const vol_file *file, error_report *error)
{
    hid_t connector;
    void *options = NULL;
    if (H5Pget_vol_id(file->access_list, &connector) < 0)
        return error_from_hdf5(error, "cannot read the file access list");
    int status = 0;
    if (H5Pget_vol_info(file->access_list, &options) < 0 ||
        H5Pset_vol(list, connector, options) < 0)
        status = error_from_hdf5(error, "cannot select the connector");
    free(options);
    H5VLclose(connector);
    return status;
}
