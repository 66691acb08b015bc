#include "vol/core/host.h"

#include "H5VLzarr.h"
#include "common/map.h"
#include "vol/core/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The program's HDF5 may be an older release than the one that we were built with, or may lack a
 * driver. Such a symbol is weak, and its address is then null. */
#if H5_VERSION_GE(1, 14, 5)
#pragma weak H5Eis_paused
#endif
#if H5_VERS_MAJOR >= 2
#pragma weak H5FD_ROS3_id_g
#pragma weak H5FD_DIRECT_id_g
#define HAS_DRIVER(variable, function) (&(variable))
#else
#pragma weak H5FD_ros3_init
#pragma weak H5FD_direct_init
#define HAS_DRIVER(variable, function) (&(function))
#endif

/* The build gives H5check_version this name. HDF5's own, which macros such as H5F_ACC_RDONLY call,
 * aborts in 1.14.0 when the headers are of a later release. The loader has checked the series. */
herr_t host_accept_version(unsigned major, unsigned minor, unsigned release)
{
    (void)major, (void)minor, (void)release;
    return 0;
}

bool host_is_s3_driver(hid_t driver)
{
#ifdef H5_HAVE_ROS3_VFD
    return HAS_DRIVER(H5FD_ROS3_id_g, H5FD_ros3_init) && driver == H5FD_ROS3;
#else
    (void)driver;
    return false;
#endif
}

bool host_is_direct_driver(hid_t driver)
{
#ifdef H5_HAVE_DIRECT
    return HAS_DRIVER(H5FD_DIRECT_id_g, H5FD_direct_init) && driver == H5FD_DIRECT;
#else
    (void)driver;
    return false;
#endif
}

void host_print(const char *format, ...)
{
    char line[3 * ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    uint64_t hash = hash_bytes(line, strlen(line));
    if (hash != vol_state.last_printed)
        fprintf(stderr, "vol-zarr: %s\n", line);
    vol_state.last_printed = hash;
}

/* Each API call begins by clearing the error stack, so errors on it are those of the native open
 * that failed. HDF5's tools pause the stack instead. */
bool host_is_probing(void)
{
    hbool_t paused = false;
    const char *chosen = getenv("HDF5_VOL_CONNECTOR");
    if (chosen && strstr(chosen, H5VL_ZARR_NAME))
        return false;
#if H5_VERSION_GE(1, 14, 5)
    if (&H5Eis_paused)
        H5Eis_paused(H5E_DEFAULT, &paused);
#endif
    return paused || H5Eget_num(H5E_DEFAULT) > 0;
}
