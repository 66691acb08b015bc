/* What the Python package and h5zarr doctor call. It is no part of the public interface. */
#include "H5VLzarr.h"
#include "connectors.h"

#include <dlfcn.h>
#include <string.h>

/* The path of the loaded HDF5 with this number, or NULL. */
H5VL_ZARR_API const char *vol_zarr_hdf5_path(size_t number);
/* A function of the connector for the HDF5 that a loaded library is or links; or NULL and why. */
H5VL_ZARR_API void *vol_zarr_function(const char *library, const char *name, const char **refusal);
/* As H5zarr_get_stats, but summed over every connector, and with no call of HDF5. */
H5VL_ZARR_API void vol_zarr_total_stats(H5zarr_stats_t *stats, size_t size);

const char *vol_zarr_hdf5_path(size_t number)
{
    hdf5_host host;
    return host_by_number(number, &host) ? host.path : NULL;
}

void *vol_zarr_function(const char *library, const char *name, const char **refusal)
{
    hdf5_host host;
    const connector *found = connector_for(host_of_library(library, &host) ? &host : NULL);
    *refusal = found->refusal;
    return found->library ? dlsym(found->library, name) : NULL;
}

void vol_zarr_total_stats(H5zarr_stats_t *stats, size_t size)
{
    H5zarr_stats_t total = {0};
    for (const connector *each = connectors_first(); each; each = each->next)
        if (each->library)
            ((void (*)(H5zarr_stats_t *))dlsym(each->library, "vol_zarr_add_stats"))(&total);
    memcpy(stats, &total, size < sizeof total ? size : sizeof total);
}
