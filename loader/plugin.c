/* What HDF5 loads as the plugin, and programs link. Each call goes on to the connector for the
 * caller's HDF5. */
#include "H5VLzarr.h"
#include "connectors.h"

#include <H5PLextern.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLER __builtin_return_address(0)

static _Atomic(const connector *) last_refused, last_printed;

static void print_refusal(const connector *refused)
{
    if (atomic_exchange(&last_printed, refused) != refused)
        fprintf(stderr, "vol-zarr: %s\n", refused->refusal);
}

/* The class for an HDF5 that cannot be served. With no class at all, HDF5 would fail to start, and
 * version 2 then crashes. An HDF5 older than 1.12 takes it for a filter that it does not want. */

static void *refuse_open(const char *name, unsigned flags, hid_t access, hid_t transfer,
                         void **request)
{
    (void)name, (void)flags, (void)access, (void)transfer, (void)request;
    print_refusal(last_refused);
    return NULL;
}

static void *refuse_create(const char *name, unsigned flags, hid_t creation, hid_t access,
                           hid_t transfer, void **request)
{
    (void)creation;
    return refuse_open(name, flags, access, transfer, request);
}

static const H5VL_class_t REFUSING_CLASS = {
    .version = H5VL_VERSION,
    .value = H5VL_ZARR_VALUE,
    .name = H5VL_ZARR_NAME,
    .file_cls = {.create = refuse_create, .open = refuse_open},
};

/* HDF5 1.12 has the callbacks in other places, so it gets none. */
static const H5VL_class_t REFUSING_CLASS_1_12 = {
    .version = 0, .value = H5VL_ZARR_VALUE, .name = H5VL_ZARR_NAME};

/* netCDF's NCZarr driver loads every library on the plugin path, and fails if one is not a filter.
 * It passes over a filter whose codec has another number, so that is what it is shown. */

static const H5Z_class2_t IGNORED_FILTER = {.version = H5Z_CLASS_T_VERS, .id = H5VL_ZARR_VALUE};

static bool is_netcdf(const void *caller)
{
    const char *path = library_at(caller);
    void *netcdf = library_symbol(path, "nc_inq_libvers");
    void *hdf5 = library_symbol(path, "H5get_libversion");
    return netcdf && library_at(netcdf) == path && !(hdf5 && library_at(hdf5) == path);
}

H5VL_ZARR_API const void *NCZ_get_codec_info(void);

const void *NCZ_get_codec_info(void)
{
    /* NCZ_codec_t of netcdf_filter_build.h */
    static const struct {
        int version, sort;
        const char *name;
        unsigned filter;
        void (*functions[5])(void);
    } codec = {.version = 1, .sort = 1, .name = "vol-zarr"};
    return &codec;
}

H5VL_ZARR_API H5PL_type_t H5PLget_plugin_type(void)
{
    return is_netcdf(CALLER) ? H5PL_TYPE_FILTER : H5PL_TYPE_VOL;
}

H5VL_ZARR_API const void *H5PLget_plugin_info(void)
{
    if (is_netcdf(CALLER))
        return &IGNORED_FILTER;
    hdf5_host host;
    const connector *found =
        connector_for(host_of_library(library_at(CALLER), &host) ? &host : NULL);
    if (found->library)
        return ((const void *(*)(void))dlsym(found->library, __func__))();

    /* HDF5 also loads plugins for programs that never chose this one, and those hear nothing. */
    const char *chosen = getenv("HDF5_VOL_CONNECTOR");
    last_refused = found;
    if (chosen && strstr(chosen, H5VL_ZARR_NAME))
        print_refusal(found);
    bool is_1_12 = found->version.major == 1 && found->version.minor == 12;
    return is_1_12 ? &REFUSING_CLASS_1_12 : &REFUSING_CLASS;
}

/* A caller that links no HDF5, such as Python's ctypes, means the program's, or the only one. */
static const connector *connector_of_caller(const void *caller)
{
    hdf5_host host, second;
    bool is_known = host_of_library(library_at(caller), &host) || host_of_library("", &host) ||
                    (host_by_number(0, &host) && !host_by_number(1, &second));
    return connector_for(is_known ? &host : NULL);
}

static void *function_for(const void *caller, const char *name)
{
    static _Thread_local const void *last_caller;
    static _Thread_local const connector *found;
    if (!found || !found->library || caller != last_caller)
        found = connector_of_caller(caller);
    last_caller = caller;
    if (!found->library)
        print_refusal(found);
    return found->library ? dlsym(found->library, name) : NULL;
}

#define FORWARD(function, ...)                                                                     \
    __typeof__(function) *target = (__typeof__(function) *)function_for(CALLER, #function);        \
    return target ? target(__VA_ARGS__) : -1

herr_t H5Pset_fapl_zarr(hid_t fapl, const char *options)
{
    FORWARD(H5Pset_fapl_zarr, fapl, options);
}

herr_t H5zarr_read_indexed(hid_t dataset, hid_t mem_type, const hsize_t *const index[],
                           const hsize_t count[], void *buf)
{
    FORWARD(H5zarr_read_indexed, dataset, mem_type, index, count, buf);
}

herr_t H5zarr_get_stats(H5zarr_stats_t *stats, size_t size)
{
    /* A script may ask before it has loaded any HDF5. */
    hdf5_host host;
    if (stats && !connectors_first() && !host_of_library("", &host) && !host_by_number(0, &host)) {
        memset(stats, 0, size < sizeof *stats ? size : sizeof *stats);
        return 0;
    }
    FORWARD(H5zarr_get_stats, stats, size);
}
