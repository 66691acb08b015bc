#include "vol/file/open.h"

#include "vol/core/host.h"
#include "vol/core/id.h"
#include "vol/core/mount.h"
#include "vol/core/region_heap.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/mpi/parallel.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"

typedef struct id_search {
    const vol_file *file;
    bool this_open_only;
    hid_t *ids;
    size_t limit;
    size_t count;
} id_search;

static herr_t note_id(hid_t id, void *context)
{
    id_search *search = context;
    if (search->count == search->limit)
        return H5_ITER_STOP;
    const vol_handle *handle = handle_of_id(id);
    if (!handle || handle->tag != HANDLE_STORE || handle->file->model != search->file->model ||
        (search->this_open_only && handle->file != search->file))
        return H5_ITER_CONT;
    if (search->ids)
        search->ids[search->count] = id;
    search->count++;
    return H5_ITER_CONT;
}

int file_list_ids(const vol_file *file, unsigned types, hid_t *ids, size_t limit, size_t *count,
                  error_report *error)
{
    static const struct {
        unsigned flag;
        H5I_type_t type;
    } kinds[] = {{H5F_OBJ_FILE, H5I_FILE},
                 {H5F_OBJ_DATASET, H5I_DATASET},
                 {H5F_OBJ_GROUP, H5I_GROUP},
                 {H5F_OBJ_DATATYPE, H5I_DATATYPE},
                 {H5F_OBJ_ATTR, H5I_ATTR}};
    id_search search = {file, types & H5F_OBJ_LOCAL, ids, limit, 0};
    bool asks_others = !search.this_open_only && open_file_sibling(file);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        /* h5py asks at each close, and holds hundreds of datatypes. */
        bool may_have_some = asks_others || file->anchor->holders[kinds[i].type] > 0;
        if ((types & kinds[i].flag) && may_have_some &&
            H5Iiterate(kinds[i].type, note_id, &search) < 0)
            return error_from_hdf5(error, "cannot list the open objects of %s", file->name);
    }
    *count = search.count;
    return 0;
}

static bool has_no_id(const vol_file *file)
{
    size_t count;
    return file_list_ids(file, H5F_OBJ_ALL | H5F_OBJ_LOCAL, NULL, 1, &count, ERROR_IGNORED) == 0 &&
           count == 0;
}

/* A program may keep the ID of a failed close, as h5py does, and still means to start afresh. */
void file_end_abandoned(void)
{
    if (!vol_state.has_failed_close)
        return;
    vol_state.has_failed_close = false;
    for (vol_file *file = vol_state.open_files, *next; file; file = next) {
        next = file->next;
        vol_state.has_failed_close |= file->failed_close != NULL;
        if (!file->failed_close || file->handle_count > 1)
            continue;
        if (has_no_id(file))
            handle_free(file->failed_close);
        else
            model_file_give_up(file->model);
    }
}

static int close_objects(vol_file *file, error_report *error)
{
    unsigned types = (H5F_OBJ_ALL & ~H5F_OBJ_FILE) | H5F_OBJ_LOCAL;
    hid_t ids[128];
    size_t count;
    do {
        if (file_list_ids(file, types, ids, COUNT_OF(ids), &count, error) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            if (H5Idec_ref(ids[i]) < 0)
                return error_from_hdf5(error, "cannot close an object of %s", file->name);
    } while (count > 0);
    return 0;
}

int file_prepare_close(vol_file *file, error_report *error)
{
    if (file->handle_count - file->mount_handle_count == 1 || vol_state.phase == LIBRARY_CLOSING)
        return 0;
    if (file->close_degree == H5F_CLOSE_SEMI)
        return error_set(error, ERROR_INVALID, "cannot close %s: there are objects still open",
                         file->name);
    return file->close_degree == H5F_CLOSE_STRONG ? close_objects(file, error) : 0;
}

/* HDF5 frees every datatype before it closes files, so an anchor's cannot wait for its file. */
static void note_library_close(void *context)
{
    (void)context;
    file_end_abandoned();
    while (vol_state.mounts)
        mount_remove(vol_state.mounts);
    vol_state.phase = LIBRARY_CLOSING;
    anchor_free_spare();
    region_heap_free();
    for (vol_file *file = vol_state.open_files; file; file = file->next)
        anchor_close_unheld(file->anchor);
}

/* A program may open a store from its own H5atclose callback, when it is too late to add one. */
static int watch_library(error_report *error)
{
    hbool_t closing = false;
    if (vol_state.phase == LIBRARY_RUNNING)
        return 0;
    if (H5is_library_terminating(&closing) < 0 ||
        (!closing && H5atclose(note_library_close, NULL) < 0))
        return error_from_hdf5(error, "cannot ask to be told when HDF5 closes");
    vol_state.phase = closing ? LIBRARY_CLOSING : LIBRARY_RUNNING;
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

/* Keeps the close degree, and a list that reads back as a native file's. */
static int keep_access_list(vol_file *file, hid_t list, error_report *error)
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

static int check_close_degree(const vol_file *file, error_report *error)
{
    const vol_file *earlier = open_file_sibling(file);
    if (earlier && earlier->close_degree != file->close_degree)
        return error_set(error, ERROR_INVALID,
                         "file close degree doesn't match that of an earlier open of %s",
                         file->name);
    return 0;
}

/* Takes over the reference to `model`, even when it fails. */
static int start(model_file *model, const open_request *request, vol_handle **handle,
                 error_report *error)
{
    vol_file *file;
    int status = -1;
    if (open_file_new(model, request->name, &file, error) < 0)
        return -1;
    file->options = request->options;
    file->swmr_flags = request->flags & (H5F_ACC_SWMR_READ | H5F_ACC_SWMR_WRITE);
    if (keep_access_list(file, request->access_list, error) < 0 ||
        check_close_degree(file, error) < 0)
        goto done;
    status = handle_for_file(file, handle, error);
done:
    file->reported_loss = status < 0;
    open_file_release(file);
    return status;
}

int file_create_store(const open_request *request, const model_properties *properties,
                      vol_handle **handle, error_report *error)
{
    model_file *model;
    model_options options = request->options;
    if (watch_library(error) < 0 || filters_register(error) < 0 ||
        parallel_join(request->access_list, &options, error) < 0 ||
        model_file_create(request->name, request->flags & H5F_ACC_TRUNC, &options, properties,
                          &model, error) < 0)
        return -1;
    if (start(model, request, handle, error) < 0)
        return -1;
    if (options.user_block <= model_file_user_block(model) ||
        model_file_keep_user_block(model, (byte_view){.size = options.user_block}, error) == 0)
        return 0;
    handle_free(*handle);
    *handle = NULL;
    return -1;
}

int file_open_store(const open_request *request, vol_handle **handle, error_report *error)
{
    model_file *model;
    model_options options = request->options;
    if (watch_library(error) < 0 || filters_register(error) < 0 ||
        parallel_join(request->access_list, &options, error) < 0 ||
        model_file_open(request->name, request->flags & H5F_ACC_RDWR, &options, &model, error) < 0)
        return -1;
    const char *ignored = model_file_ignored_option(model, &request->options);
    if (ignored)
        host_print("%s= is ignored, since the store is already open with another value", ignored);
    return start(model, request, handle, error);
}

int file_reopen_store(const vol_file *file, vol_handle **handle, error_report *error)
{
    open_request request = {file->name, file->swmr_flags, file->access_list, file->options};
    return start(model_file_retain(file->model), &request, handle, error);
}
