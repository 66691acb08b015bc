#include "connectors.h"

#include "bind.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SERIES_PREFIX "hdf5-"

static _Atomic(const connector *) connectors;

/* Where the builds are. The plugin may have been reached by a symbolic link, or by a relative path
 * that a later change of directory would break. */
static char home[PATH_MAX];

__attribute__((constructor)) static void find_home(void)
{
    const char *own = library_at(home);
    char *path = own ? realpath(own, NULL) : NULL;
    for (int level = 0; path && level < 3 && strrchr(path, '/'); level++)
        *strrchr(path, '/') = '\0';
    snprintf(home, sizeof home, "%s/vol-zarr", path ? path : "");
    free(path);
}

static void __attribute__((format(printf, 2, 3))) say(connector *self, const char *format, ...)
{
    size_t length = strlen(self->refusal);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(self->refusal + length, sizeof self->refusal - length, format, arguments);
    va_end(arguments);
}

static void say_what_is_installed(connector *self, const char *series)
{
    int count = 0;
    DIR *directory = opendir(home);
    say(self, "it needs the build " SERIES_PREFIX "%s, and %s has ", series, home);
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (strncmp(entry->d_name, SERIES_PREFIX, strlen(SERIES_PREFIX)) == 0)
            say(self, "%s%s", count++ ? " and " : "only ", entry->d_name);
    say(self, "%s; build vol-zarr for that HDF5 too", count ? "" : "none");
    if (directory)
        closedir(directory);
}

static bool is_parallel(const hdf5_host *host)
{
    return dlsym(host->library, "H5Pset_fapl_mpio") != NULL;
}

static bool is_bound_to(void *library, const hdf5_host *host)
{
    void *(*bound)(void) = (void *(*)(void))dlsym(library, "vol_zarr_host");
    return bound && bound() == host->get_version;
}

static void *bind_to_host(const char *path, const hdf5_host *host, const char **cause)
{
    /* What the program links, or loaded with RTLD_GLOBAL, is seen first unless we ask otherwise. */
    void *global = library_symbol("", "H5get_libversion");
    bool is_global = global == host->get_version;
    bind_request request = {path, is_global ? "" : host->path, false,
                            RTLD_NOW | RTLD_LOCAL | (global && !is_global ? RTLD_DEEPBIND : 0)};
    void *library = bind_library(&request, cause);
    if (!library || is_bound_to(library, host))
        return library;
    request.is_copy = true;
    library = bind_library(&request, cause);
    if (!library || is_bound_to(library, host))
        return library;
    *cause = "another HDF5 in this process hides it";
    return NULL;
}

static void *load_build(connector *self, const char *series)
{
    char path[PATH_MAX + 64], support[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/" SERIES_PREFIX "%s/libh5vol_zarr.so", home, series);
    snprintf(support, sizeof support, "%s/libh5vol_zarr_support.so", home);
    if (access(path, F_OK) < 0 && errno == ENOENT) {
        say_what_is_installed(self, series);
        return NULL;
    }
    /* Loaded first, our libraries bind to each other, and not to the host's copies of them. */
    const char *cause = dlopen(support, RTLD_NOW | RTLD_LOCAL) ? NULL : dlerror();
    void *library = cause ? NULL : bind_to_host(path, &self->host, &cause);
    if (library && is_parallel(&self->host) &&
        dlsym(library, "PMPI_Init") != dlsym(self->host.library, "PMPI_Init"))
        cause = "it uses another MPI library than vol-zarr was built with";
    else if (library)
        return library;
    say(self, "%s", cause);
    return NULL;
}

static void load(connector *self)
{
    hdf5_version version = self->version = host_version(&self->host);
    say(self, "cannot serve %sHDF5 %u.%u.%u (%s): ", is_parallel(&self->host) ? "parallel " : "",
        version.major, version.minor, version.release,
        *self->host.path ? self->host.path : program_invocation_name);
    if (version.major < 2 && version.minor != 14) {
        say(self, "the connector needs HDF5 1.14 or 2.x");
        return;
    }
    char series[32];
    snprintf(series, sizeof series, "%u%s%s", version.major, version.major == 1 ? ".14" : "",
             is_parallel(&self->host) ? "-mpi" : "");
    self->library = load_build(self, series);
}

/* With no lock, a fork or the dynamic linker's own lock cannot stop us. Two threads that race both
 * add a connector that works. */
const connector *connector_for(const hdf5_host *host)
{
    static const connector no_memory = {.refusal = "out of memory"};
    static const connector no_host = {
        .refusal = "cannot tell which HDF5 the caller uses: it must link one shared HDF5 library"};
    if (!host)
        return &no_host;
    for (const connector *known = connectors; known; known = known->next)
        if (known->host.get_version == host->get_version)
            return known;
    connector *added = calloc(1, sizeof *added);
    if (!added)
        return &no_memory;
    added->host = *host;
    load(added);
    while (!atomic_compare_exchange_weak(&connectors, &added->next, added))
        continue;
    return added;
}

const connector *connectors_first(void)
{
    return connectors;
}
