#include "vol/core/scratch.h"

#include "vol/core/native.h"
#include "vol/core/report.h"

static const char NAME[] = "chunk";
static const hsize_t ORIGIN[H5S_MAX_RANK];

static int create_dataset(dataset_twin *twin, hid_t list, error_report *error)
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
        twin->dataset =
            H5Dcreate2(twin->file, NAME, twin->type, space, H5P_DEFAULT, own_list, H5P_DEFAULT);
    int status = twin->dataset < 0 ? error_from_hdf5(error, "HDF5 does not accept the filters") : 0;
    H5Pclose(own_list);
    H5Sclose(space);
    return status;
}

int twin_open(hid_t type_id, hid_t list, dataset_twin *twin, error_report *error)
{
    int status;
    H5E_BEGIN_TRY
    /* With no cache, each write runs the filters. */
    *twin = (dataset_twin){native_create_in_memory(twin), H5I_INVALID_HID, H5Tcopy(type_id)};
    if (twin->file < 0 || twin->type < 0)
        status = error_set(error, ERROR_NO_MEMORY, "cannot make a file in memory to run filters");
    else
        status = create_dataset(twin, list, error);
    H5E_END_TRY
    if (status)
        twin_close(twin);
    return status;
}

void twin_close(dataset_twin *twin)
{
    if (twin->dataset > 0)
        H5Dclose(twin->dataset);
    if (twin->type > 0)
        H5Tclose(twin->type);
    if (twin->file > 0)
        H5Fclose(twin->file);
    *twin = (dataset_twin){0};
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

int twin_encode(dataset_twin *twin, const void *elements, byte_buffer *encoded, uint32_t *mask,
                error_report *error)
{
    hsize_t size;
    if (H5Dwrite(twin->dataset, twin->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements) < 0 ||
        H5Dget_chunk_storage_size(twin->dataset, ORIGIN, &size) < 0)
        return error_from_hdf5(error, "the dataset's filters cannot encode the chunk");
    if (buffer_reserve(encoded, size, error))
        return -1;
    encoded->size = size;
    if (read_encoded(twin->dataset, encoded, mask) < 0)
        return error_from_hdf5(error, "cannot get the encoded chunk");
    return 0;
}

/* Until then, HDF5 forgets the mask of the chunk that it has just been given. */
static hid_t reopen(dataset_twin *twin)
{
    H5Dclose(twin->dataset);
    return twin->dataset = H5Dopen2(twin->file, NAME, H5P_DEFAULT);
}

int twin_decode(dataset_twin *twin, byte_view encoded, uint32_t mask, void *elements,
                error_report *error)
{
    if (H5Dwrite_chunk(twin->dataset, H5P_DEFAULT, mask, ORIGIN, encoded.size, encoded.data) < 0 ||
        reopen(twin) < 0 ||
        H5Dread(twin->dataset, twin->type, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements) < 0)
        return error_from_hdf5(error, "the bytes do not decode to one whole chunk");
    return 0;
}
