#include "hosts.h"

#include <dlfcn.h>
#include <hdf5.h>
#include <link.h>
#include <string.h>

const char *library_at(const void *address)
{
    Dl_info unused;
    struct link_map *map = NULL;
    return dladdr1(address, &unused, (void **)&map, RTLD_DL_LINKMAP) && map ? map->l_name : NULL;
}

static void *open_loaded(const char *path)
{
    return path ? dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void *library_symbol(const char *path, const char *name)
{
    void *library = open_loaded(path);
    if (!library)
        return NULL;
    void *symbol = dlsym(library, name);
    dlclose(library);
    return symbol;
}

bool host_of_library(const char *path, hdf5_host *host)
{
    host->get_version = library_symbol(path, "H5get_libversion");
    host->path = host->get_version ? library_at(host->get_version) : NULL;
    host->library = open_loaded(host->path);
    /* A program with HDF5 built in may export only a part of it. */
    return host->library && dlsym(host->library, "H5Eget_num") &&
           dlsym(host->library, "H5Eget_current_stack") &&
           dlsym(host->library, "H5Eset_current_stack");
}

#define FUNCTION_OF(host, name) ((__typeof__(name) *)dlsym((host)->library, #name))

/* Asking clears the stack, on which a program that never chose us may have its failed open. */
hdf5_version host_version(const hdf5_host *host)
{
    hdf5_version version = {0};
    bool has_errors = FUNCTION_OF(host, H5Eget_num)(H5E_DEFAULT) > 0;
    hid_t errors = has_errors ? FUNCTION_OF(host, H5Eget_current_stack)() : H5I_INVALID_HID;
    FUNCTION_OF(host, H5get_libversion)(&version.major, &version.minor, &version.release);
    if (errors >= 0)
        FUNCTION_OF(host, H5Eset_current_stack)(errors);
    return version;
}

typedef struct library_search {
    size_t skipped;
    const char *path;
} library_search;

static int find_by_name(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    library_search *search = context;
    const char *name = strrchr(library->dlpi_name, '/');
    if (!name || !strstr(name, "hdf5") || search->skipped-- > 0)
        return false;
    search->path = library->dlpi_name;
    return true;
}

/* The list of libraries is locked during a walk, so each one is opened after its own walk. */
bool host_by_number(size_t number, hdf5_host *host)
{
    for (size_t skipped = 0;; skipped++) {
        library_search search = {skipped, NULL};
        if (!dl_iterate_phdr(find_by_name, &search))
            return false;
        if (host_of_library(search.path, host) && strcmp(host->path, search.path) == 0 &&
            number-- == 0)
            return true;
    }
}
