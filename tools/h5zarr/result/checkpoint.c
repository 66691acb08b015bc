#include "result/checkpoint.h"

#include "storage/zarr/array.h"
#include "values/scratch.h"
#include "vol/core/report.h"

enum {
    BYTES_BETWEEN = 4 << 20,
    MOST_METADATA = 64 << 20 /* in memory, which the heaps of strings count towards */
};

static int allow_evictions(hid_t file, bool allows, error_report *error)
{
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    if (H5Fget_mdc_config(file, &config) < 0)
        return error_from_hdf5(error, "cannot read the result's settings");
    config.set_initial_size = false;
    config.evictions_enabled = allows;
    config.incr_mode = H5C_incr__off;
    config.flash_incr_mode = H5C_flash_incr__off;
    config.decr_mode = H5C_decr__off;
    return H5Fset_mdc_config(file, &config) < 0
               ? error_from_hdf5(error, "cannot change the result's settings")
               : 0;
}

/* Until the next checkpoint. */
static int give_up_validity(native_checkpoints *checkpoints, error_report *error)
{
    if (!destination_progress(checkpoints->destination))
        return 0;
    if (destination_note_progress(checkpoints->destination, NULL, error) < 0)
        return -1;
    return allow_evictions(checkpoints->file, true, error);
}

/* `share` is NULL, or that of the dataset after the finished ones. */
static int note(const native_checkpoints *checkpoints, size_t datasets, const dataset_share *share,
                error_report *error)
{
    json *progress = json_with(json_new_object(), "datasets", json_new_uint64(datasets));
    if (share) {
        uint64_t shape[MAX_RANK];
        memcpy(shape, share->chunk, sizeof shape);
        progress = json_with(progress, "blocks", json_new_uint64(share->finished_below));
        progress = json_with(progress, "shape", json_new_uint64_array(shape, share->whole.rank));
    }
    return progress ? destination_note_progress(checkpoints->destination, progress, error)
                    : error_no_memory(error);
}

static int save(native_checkpoints *checkpoints, size_t datasets, const dataset_share *share,
                error_report *error)
{
    checkpoints->bytes = 0;
    if (give_up_validity(checkpoints, error) < 0)
        return -1;
    if (H5Fflush(checkpoints->file, H5F_SCOPE_LOCAL) < 0)
        return error_from_hdf5(error, "cannot write %s",
                               destination_site(checkpoints->destination));
    return allow_evictions(checkpoints->file, false, error) < 0
               ? -1
               : note(checkpoints, datasets, share, error);
}

int checkpoint_start(native_checkpoints *checkpoints, error_report *error)
{
    return checkpoints->destination->plan.resumes ? allow_evictions(checkpoints->file, false, error)
                                                  : save(checkpoints, 0, NULL, error);
}

/* Writing such an element frees what its old bytes point to, so they may not be a killed run's. */
static bool has_room_for_pointers(hid_t copy)
{
    block_buffer buffer;
    H5D_space_status_t allocation;
    bool has = block_buffer_init(&buffer, copy, ERROR_IGNORED) < 0 ||
               (type_is_variable(buffer.type) && (H5Dget_space_status(copy, &allocation) < 0 ||
                                                  allocation != H5D_SPACE_STATUS_NOT_ALLOCATED));
    block_buffer_free(&buffer);
    return has;
}

int checkpoint_begin_dataset(native_checkpoints *checkpoints, size_t number, hid_t copy,
                             dataset_share *share, error_report *error)
{
    const json *progress = destination_progress(checkpoints->destination);
    uint64_t datasets = 0, blocks = 0, lengths[MAX_RANK];
    hsize_t shape[MAX_RANK];
    (void)json_to_uint64(json_get(progress, "datasets"), &datasets);
    if (number < datasets) {
        share->is_nothing = true;
        return 0;
    }
    if (number == datasets && json_to_uint64(json_get(progress, "blocks"), &blocks) &&
        zarr_read_lengths(json_get(progress, "shape"), share->whole.rank, lengths))
        share_of_blocks(share, memcpy(shape, lengths, sizeof shape), blocks);
    return has_room_for_pointers(copy) ? give_up_validity(checkpoints, error) : 0;
}

int checkpoint_after_block(native_checkpoints *checkpoints, size_t number, dataset_share *share,
                           const block_walk *walk, const dataset_block *block, error_report *error)
{
    size_t metadata = 0;
    checkpoints->bytes += block_elements(block) * share->element_size;
    if (!walk->written_in && !type_is_variable(walk->buffer->type)) {
        if (!share->has_grid)
            share_of_blocks(share, walk->shape, 0);
        share_count_block(share, block);
        if (checkpoints->bytes >= BYTES_BETWEEN && save(checkpoints, number, share, error) < 0)
            return -1;
    }
    if (H5Fget_mdc_size(checkpoints->file, NULL, NULL, &metadata, NULL) < 0)
        return error_from_hdf5(error, "cannot read the result's settings");
    return metadata > MOST_METADATA ? give_up_validity(checkpoints, error) : 0;
}

static void stop_writing(native_checkpoints *checkpoints)
{
    if (!native_discard_writes(checkpoints->file))
        (void)!give_up_validity(checkpoints, ERROR_IGNORED);
}

/* Counting chunks writes those in the cache, and unlike a flush writes no metadata. */
static int write_cached_chunks(hid_t copy, error_report *error)
{
    hsize_t count;
    hid_t list = H5Dget_create_plist(copy), space = H5Dget_space(copy);
    int status = H5Pget_layout(list) == H5D_CHUNKED && H5Dget_num_chunks(copy, space, &count) < 0
                     ? error_from_hdf5(error, "cannot write it")
                     : 0;
    id_close(space);
    id_close(list);
    return status;
}

int checkpoint_end_dataset(native_checkpoints *checkpoints, size_t number, hid_t copy, int status,
                           error_report *error)
{
    bool is_due =
        checkpoints->bytes >= BYTES_BETWEEN || !destination_progress(checkpoints->destination);
    if (status == 0)
        status =
            is_due ? save(checkpoints, number + 1, NULL, error) : write_cached_chunks(copy, error);
    if (status < 0)
        stop_writing(checkpoints);
    return status;
}

int checkpoint_close(native_checkpoints *checkpoints, int status, error_report *error)
{
    if (status < 0 || save(checkpoints, UINT32_MAX, NULL, error) < 0) {
        stop_writing(checkpoints);
        return -1;
    }
    if (H5Fclose(checkpoints->file) < 0)
        return error_from_hdf5(error, "cannot finish %s",
                               destination_site(checkpoints->destination));
    return 0;
}
