/* vol-zarr: an HDF5 VOL connector that reads and writes Zarr.
 *
 * A program needs none of this to use the connector: setting HDF5_VOL_CONNECTOR=zarr is enough.
 * Each function returns a negative value on failure, with the cause on HDF5's error stack. */
#ifndef H5VLzarr_H
#define H5VLzarr_H

#include <hdf5.h>
#include <stddef.h>
#include <stdint.h>

#define H5VL_ZARR_NAME "zarr"
#define H5VL_ZARR_VALUE 470

#if defined(__GNUC__)
#define H5VL_ZARR_API __attribute__((visibility("default")))
#else
#define H5VL_ZARR_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Makes files that are opened or created with `fapl` go through the connector. `options` is
 * key=value words, as they follow the name in HDF5_VOL_CONNECTOR, or NULL for the defaults.
 * It is copied, and an unknown key or value fails here. */
H5VL_ZARR_API herr_t H5Pset_fapl_zarr(hid_t fapl, const char *options);

/* Reads the outer product of one index list per axis into a dense buffer, like NumPy's ix_.
 * A list may be unsorted and may repeat. index[d] == NULL takes all of axis d, whatever count[d].
 * `buf` is in C order, and holds the product of the counts. The dataset must lie in a store. */
H5VL_ZARR_API herr_t H5zarr_read_indexed(hid_t dataset, hid_t mem_type,
                                         const hsize_t *const index[], const hsize_t count[],
                                         void *buf);

/* Totals for the process. Later releases add members only at the end. */
typedef struct H5zarr_stats_t {
    uint64_t requests; /* to local and remote stores, each try counted */
    uint64_t retries;
    uint64_t bytes_read; /* as stored, metadata included */
    uint64_t bytes_written;
    uint64_t cache_hits; /* one hit or miss for each chunk of each read */
    uint64_t cache_misses;
} H5zarr_stats_t;

/* Pass sizeof(*stats) as `size`. Members that this release does not know are set to zero. */
H5VL_ZARR_API herr_t H5zarr_get_stats(H5zarr_stats_t *stats, size_t size);

#ifdef __cplusplus
}
#endif

#endif
