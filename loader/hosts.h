/* The HDF5 libraries of this process. There may be several: each Python wheel brings its own.
 *
 * The loader links none of them, and takes only types from hdf5.h. Safe from any thread. */
#ifndef LOADER_HOSTS_H
#define LOADER_HOSTS_H

#include <stdbool.h>
#include <stddef.h>

typedef struct hdf5_version {
    unsigned major, minor, release;
} hdf5_version;

/* Valid for the life of the process. */
typedef struct hdf5_host {
    void *get_version; /* its H5get_libversion, which also tells one library from another */
    const char *path;  /* empty where HDF5 is a part of the program */
    void *library;     /* for dlsym */
} hdf5_host;

/* The path of the library that holds `address`, which is empty for the program, or NULL. */
const char *library_at(const void *address);
/* The symbol as the loaded library of that path, with those that it links, has it; or NULL. */
void *library_symbol(const char *path, const char *name);

/* The HDF5 that a loaded library is, or links. The empty path gives the program's. */
bool host_of_library(const char *path, hdf5_host *host);
/* The loaded HDF5 with this number, counted from 0. */
bool host_by_number(size_t number, hdf5_host *host);
/* Leaves the host's error stack as it is. */
hdf5_version host_version(const hdf5_host *host);

#endif
