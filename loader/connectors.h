/* One loaded connector for each HDF5, of the build for that HDF5's series. Each has its own cache
 * and threads, since HDF5's lock is all that guards a connector. Safe from any thread. */
#ifndef LOADER_CONNECTORS_H
#define LOADER_CONNECTORS_H

#include "hosts.h"

/* Never changed or freed. */
typedef struct connector {
    hdf5_host host;
    hdf5_version version;
    void *library;      /* for dlsym, or NULL where the host cannot be served */
    char refusal[2048]; /* one line that says why not */
    const struct connector *next;
} connector;

/* Loads it on the first call. A NULL host, or a lack of memory, gives a refusal too. */
const connector *connector_for(const hdf5_host *host);
/* The list of those that were asked for so far. */
const connector *connectors_first(void);

#endif
