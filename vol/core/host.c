#include "vol/core/host.h"

#include "H5VLzarr.h"
#include "vol/core/report.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef herr_t (*version_function)(unsigned *major, unsigned *minor, unsigned *release);

/* A process can hold two HDF5 libraries: Python wheels bring their own, and the plugin's then
 * knows none of the loader's IDs. */
static version_function loader_version = H5get_libversion;
static ssize_t (*loader_error_count)(hid_t stack) = H5Eget_num;
static const char *loader_path;

void host_note_loader(const void *address)
{
    Dl_info loader;
    void *library =
        dladdr(address, &loader) ? dlopen(loader.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return;
    version_function found = (version_function)dlsym(library, "H5get_libversion");
    void *count = dlsym(library, "H5Eget_num");
    if (found && count) {
        loader_version = found;
        loader_error_count = (ssize_t(*)(hid_t))count;
        loader_path = loader.dli_fname;
    }
    dlclose(library);
}

/* A call of the program's own begins by clearing the errors. A probe finds those of the failed
 * open, unless a tool has paused them. */
bool host_is_probing(void)
{
    hbool_t paused = false;
    const char *chosen = getenv("HDF5_VOL_CONNECTOR");
    if (chosen && strstr(chosen, H5VL_ZARR_NAME))
        return false;
#if H5_VERSION_GE(1, 14, 5)
    if (loader_version == H5get_libversion)
        H5Eis_paused(H5E_DEFAULT, &paused);
#endif
    return paused || loader_error_count(H5E_DEFAULT) > 0;
}

int host_check(void)
{
    unsigned major = 0, minor = 0, release = 0;
    bool same_library = loader_version == H5get_libversion;
    loader_version(&major, &minor, &release);
    if (same_library && major == H5_VERS_MAJOR && minor == H5_VERS_MINOR)
        return 0;

    error_report error;
    error_format(&error, ERROR_UNSUPPORTED,
                 "this plugin was built for HDF5 %d.%d.%d, but the program uses %sHDF5 %u.%u.%u "
                 "(%s): build the plugin against that library",
                 H5_VERS_MAJOR, H5_VERS_MINOR, H5_VERS_RELEASE,
                 same_library ? "" : "its own copy of ", major, minor, release,
                 loader_path ? loader_path : "linked in");
    report_print(&error);
    return same_library ? report_push(&error, H5E_VOL) : -1;
}
