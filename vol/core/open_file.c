#include "vol/core/open_file.h"

#include "vol/core/host.h"
#include "vol/core/report.h"
#include "vol/core/state.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* HDF5 numbers its own files from 1, and never gets this far. */
static const unsigned long FIRST_FILE_NUMBER = ULONG_MAX / 4 + 1;

static void print_profile(model_file *model)
{
    byte_buffer text = {0};
    if (model_file_profile(model, &text, ERROR_IGNORED) == 0)
        for (char *rest = (char *)text.data; rest && *rest;)
            host_print("%s", strsep(&rest, "\n"));
    buffer_free(&text);
}

/* HDF5 must be told that the close succeeded, since the handle is gone, so a failure is printed. */
static void release_model(model_file *model, bool reported_loss)
{
    error_report error;
    if (model_file_release(model, &error) < 0 && !reported_loss)
        host_print("data is lost: %s", error.message);
}

int open_file_new(model_file *model, const char *name, vol_file **file, error_report *error)
{
    vol_file *made = malloc(sizeof *made);
    char *copy = strdup(name);
    vol_anchor *anchor = NULL;
    int status = made && copy ? anchor_create(&anchor, error) : error_no_memory(error);
    if (status < 0) {
        release_model(model, true);
        free(copy);
        free(made);
        return -1;
    }
    *made = (vol_file){.model = model,
                       .anchor = anchor,
                       .name = copy,
                       .access_list = H5I_INVALID_HID,
                       .handle_count = 1,
                       .next = vol_state.open_files};
    const vol_file *sibling = open_file_sibling(made);
    made->number = sibling ? sibling->number : FIRST_FILE_NUMBER + vol_state.stores_opened++;
    *file = vol_state.open_files = made;
    return 0;
}

void open_file_release(vol_file *file)
{
    if (--file->handle_count > 0)
        return;
    vol_file **link = &vol_state.open_files;
    while (*link != file)
        link = &(*link)->next;
    *link = file->next;

    print_profile(file->model);
    release_model(file->model, file->reported_loss);
    anchor_free(file->anchor);
    id_close(file->access_list);
    for (size_t i = 0; i < COUNT_OF(file->chunk_lists.entries); i++)
        free(file->chunk_lists.entries[i].list.numbers);
    buffer_free(&file->last_chunk.buffer);
    free(file->name);
    free(file);
}

unsigned open_file_intent(const vol_file *file)
{
    if (model_file_is_writable(file->model))
        return H5F_ACC_RDWR | (file->swmr_flags & H5F_ACC_SWMR_WRITE);
    return H5F_ACC_RDONLY | (file->swmr_flags & H5F_ACC_SWMR_READ);
}

const vol_file *open_file_sibling(const vol_file *file)
{
    const vol_file *other = model_file_is_shared(file->model) ? vol_state.open_files : NULL;
    while (other && (other == file || other->model != file->model))
        other = other->next;
    return other;
}

vol_file *open_file_of_anchor(const void *native_file)
{
    vol_file *file = vol_state.open_files;
    while (file && anchor_file(file->anchor) != native_file)
        file = file->next;
    return file;
}

int open_file_pass_on_connector(const vol_file *file, hid_t list, error_report *error)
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
