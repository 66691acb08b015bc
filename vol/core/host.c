#include "vol/core/host.h"

#include "H5VLzarr.h"
#include "common/map.h"
#include "vol/core/state.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef herr_t (*version_function)(unsigned *major, unsigned *minor, unsigned *release);

/* A process can hold two HDF5 libraries: Python wheels bring their own, and the plugin's then
 * knows none of the loader's IDs. Set when the plugin is loaded. */
static struct {
    version_function version;
    ssize_t (*error_count)(hid_t stack);
    const char *path;
} loader = {H5get_libversion, H5Eget_num, "linked in"};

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

void host_note_loader(const void *address)
{
    Dl_info caller;
    void *library =
        dladdr(address, &caller) ? dlopen(caller.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return;
    version_function found = (version_function)dlsym(library, "H5get_libversion");
    void *count = dlsym(library, "H5Eget_num");
    if (found && count) {
        loader.version = found;
        loader.error_count = (ssize_t(*)(hid_t))count;
        loader.path = caller.dli_fname;
    }
    dlclose(library);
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
    if (loader.version == H5get_libversion)
        H5Eis_paused(H5E_DEFAULT, &paused);
#endif
    return paused || loader.error_count(H5E_DEFAULT) > 0;
}

int host_check(void)
{
    unsigned major = 0, minor = 0, release = 0;
    bool same_library = loader.version == H5get_libversion;
    loader.version(&major, &minor, &release);
    if (same_library && major == H5_VERS_MAJOR && minor == H5_VERS_MINOR)
        return 0;

    error_report error;
    error_format(&error, ERROR_UNSUPPORTED,
                 "this plugin was built for HDF5 %d.%d.%d, but the program uses %sHDF5 %u.%u.%u "
                 "(%s): build the plugin against that library",
                 H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE,
                 same_library ? "" : "its own copy of ", major, minor, release, loader.path);
    host_print("%s", error.message);
    if (same_library)
        H5Epush2(H5E_DEFAULT, "host.c", __func__, __LINE__, H5E_ERR_CLS, H5E_VOL, H5E_UNSUPPORTED,
                 "%s", error.message);
    return -1;
}
