#include "vol/core/scratch.h"

#include "vol/core/native.h"
#include "vol/core/report.h"

static const char NAME[] = "chunk";
static const hsize_t ORIGIN[H5S_MAX_RANK];

static int create_dataset(scratch_dataset *scratch, hid_t list, error_report *error)
{
    hsize_t shape[H5S_MAX_RANK];
    int rank = H5Pget_chunk(list, H5S_MAX_RANK, shape);
    /* Native HDF5 overruns its arrays with chunks of the highest rank. */
    if (rank == H5S_MAX_RANK) {
        rank--;
        shape[rank - 1] *= shape[rank];
    }
    hid_t space = H5Screate_simple(rank, shape, NULL);
    hid_t own_list = H5Pcopy(list);
    if (space >= 0 && own_list >= 0 && H5Pset_chunk(own_list, rank, shape) >= 0 &&
        H5Pset_alloc_time(own_list, H5D_ALLOC_TIME_INCR) >= 0)
        scratch->dataset = H5Dcreate2(scratch->file, NAME, scratch->type, space, H5P_DEFAULT,
                                      own_list, H5P_DEFAULT);
    int status =
        scratch->dataset < 0 ? error_from_hdf5(error, "HDF5 does not accept the filters") : 0;
    H5Pclose(own_list);
    H5Sclose(space);
    return status;
}

int scratch_dataset_open(hid_t type_id, hid_t list, scratch_dataset *scratch, error_report *error)
{
    int status;
    H5E_BEGIN_TRY
    /* The file has no chunk cache, so each write runs the filters. */
    *scratch =
        (scratch_dataset){native_create_in_memory(scratch), H5I_INVALID_HID, H5Tcopy(type_id)};
    if (scratch->file < 0 || scratch->type < 0)
        status = error_set(error, ERROR_NO_MEMORY, "cannot make a file in memory to run filters");
    else
        status = create_dataset(scratch, list, error);
    H5E_END_TRY
    if (status < 0)
        scratch_dataset_close(scratch);
    return status;
}

void scratch_dataset_close(scratch_dataset *scratch)
{
    id_close(scratch->dataset);
    id_close(scratch->type);
    id_close(scratch->file);
    *scratch = (scratch_dataset){0};
}

static herr_t read_encoded(hid_t dataset, byte_buffer *encoded, uint32_t *mask)
{
#if H5_VERSION_GE(2, 0, 0)
    size_t size = encoded->size;
    return H5Dread_chunk2(dataset, H5P_DEFAULT, ORIGIN, mask, encoded->data, &size);
#else
    return H5Dread_chunk(dataset, H5P_DEFAULT, ORIGIN, mask, encoded->data);
#endif
}

int scratch_dataset_encode(scratch_dataset *scratch, const void *elements, byte_buffer *encoded,
                           uint32_t *mask, error_report *error)
{
    hsize_t size;
    if (H5Dwrite(scratch->dataset, scratch->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements) < 0 ||
        H5Dget_chunk_storage_size(scratch->dataset, ORIGIN, &size) < 0)
        return error_from_hdf5(error, "the dataset's filters cannot encode the chunk");
    if (buffer_reserve(encoded, size, error) < 0)
        return -1;
    encoded->size = size;
    if (read_encoded(scratch->dataset, encoded, mask) < 0)
        return error_from_hdf5(error, "cannot get the encoded chunk");
    return 0;
}

/* HDF5 ignores the filter mask of a directly written chunk until the dataset is opened again. */
static hid_t reopen(scratch_dataset *scratch)
{
    H5Dclose(scratch->dataset);
    return scratch->dataset = H5Dopen2(scratch->file, NAME, H5P_DEFAULT);
}

int scratch_dataset_decode(scratch_dataset *scratch, byte_view encoded, uint32_t mask,
                           void *elements, error_report *error)
{
    size_t size = encoded.size;
    if (H5Dwrite_chunk(scratch->dataset, H5P_DEFAULT, mask, ORIGIN, size, encoded.data) < 0 ||
        reopen(scratch) < 0 ||
        H5Dread(scratch->dataset, scratch->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements) < 0)
        return error_from_hdf5(error, "the bytes do not decode to one whole chunk");
    return 0;
}
