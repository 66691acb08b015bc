#include "vol/core/open_file.h"

#include "vol/file/access.h"
#include "vol/core/report.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    OBJECTS_OF_ONE_OPEN =
        H5F_OBJ_DATASET | H5F_OBJ_GROUP | H5F_OBJ_DATATYPE | H5F_OBJ_ATTR | H5F_OBJ_LOCAL
};

static vol_file *open_files;
/* HDF5 counts its own files from 1, and never gets this far. */
static unsigned long last_number = ULONG_MAX / 4;

static const vol_file *find_earlier_open(const vol_file *file)
{
    for (const vol_file *other = file->next; other; other = other->next)
        if (other->model == file->model)
            return other;
    return NULL;
}

static int identify(vol_file *file, error_report *error)
{
    const vol_file *earlier = find_earlier_open(file);
    if (earlier && earlier->close_degree != file->close_degree)
        return error_set(error, ERROR_INVALID,
                         "file close degree doesn't match that of an earlier open of %s",
                         file->name);
    file->number = earlier ? earlier->number : ++last_number;
    return 0;
}

static void release_model(model_file *model, bool reported_loss)
{
    error_report error;
    if (model_file_release(model, &error) < 0 && !reported_loss) {
        error_prepend(&error, "data is lost");
        report_print(&error);
    }
}

int open_file_start(model_file *model, const char *name, unsigned flags, hid_t access_list,
                    vol_handle **handle, error_report *error)
{
    vol_file *file = malloc(sizeof *file);
    if (!file) {
        release_model(model, true);
        return error_no_memory(error);
    }
    *file = (vol_file){.model = model,
                       .name = strdup(name),
                       .access_list = H5I_INVALID_HID,
                       .swmr_flags = flags & (H5F_ACC_SWMR_READ | H5F_ACC_SWMR_WRITE),
                       .handle_count = 1,
                       .next = open_files};
    open_files = file;

    int status = file->name ? 0 : error_no_memory(error);
    if (status < 0 || access_keep(file, access_list, error) < 0 || identify(file, error) < 0 ||
        anchor_create(file, &file->anchor, error) < 0 || handle_for_file(file, handle, error) < 0)
        status = -1;
    file->reported_loss = status < 0;
    open_file_release(file);
    return status;
}

void open_file_release(vol_file *file)
{
    if (--file->handle_count > 0)
        return;
    vol_file **link = &open_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;

    release_model(file->model, file->reported_loss);
    anchor_free(file->anchor);
    if (file->access_list >= 0)
        H5Pclose(file->access_list);
    listings_clear(&file->listings);
    free(file->name);
    free(file);
}

int open_file_flush(vol_file *file, error_report *error)
{
    return model_file_flush(file->model, error);
}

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

int open_file_list_ids(const vol_file *file, unsigned types, hid_t *ids, size_t limit,
                       size_t *count, error_report *error)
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
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if ((types & kinds[i].flag) && H5Iiterate(kinds[i].type, note_id, &search) < 0)
            return error_from_hdf5(error, "cannot list the open objects of %s", file->name);
    *count = search.count;
    return 0;
}

static bool is_abandoned(const vol_file *file)
{
    error_report ignored;
    size_t count;
    return file->unclosed && file->handle_count == 1 &&
           open_file_list_ids(file, H5F_OBJ_ALL | H5F_OBJ_LOCAL, NULL, 1, &count, &ignored) == 0 &&
           count == 0;
}

void open_file_end_abandoned(void)
{
    for (vol_file *file = open_files, *next; file; file = next) {
        next = file->next;
        if (is_abandoned(file))
            handle_free(file->unclosed);
    }
}

static int close_objects(vol_file *file, error_report *error)
{
    hid_t ids[128];
    size_t count;
    do {
        if (open_file_list_ids(file, OBJECTS_OF_ONE_OPEN, ids, COUNT_OF(ids), &count, error) < 0)
            return -1;
        for (size_t i = 0; i < count; i++)
            if (H5Idec_ref(ids[i]) < 0)
                return error_from_hdf5(error, "cannot close an object of %s", file->name);
    } while (count > 0);
    return 0;
}

int open_file_prepare_close(vol_file *file, error_report *error)
{
    if (file->handle_count == 1 || anchor_library_is_closing())
        return 0;
    if (file->close_degree == H5F_CLOSE_SEMI)
        return error_set(error, ERROR_INVALID, "cannot close %s: there are objects still open",
                         file->name);
    return file->close_degree == H5F_CLOSE_STRONG ? close_objects(file, error) : 0;
}
