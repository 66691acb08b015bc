/* All that vol/ changes and keeps between calls, outside its handles. Its other globals are set
 * once: the connector's class and the native connector's.
 *
 * HDF5 makes one call into the connector at a time, so nothing in vol/ is locked. A callback that
 * calls HDF5 may be entered again. */
#ifndef VOL_CORE_STATE_H
#define VOL_CORE_STATE_H

#include "storage/model/type/type.h"

/* A program may close HDF5 and start it again, so the phases repeat. */
typedef enum library_phase {
    LIBRARY_UNWATCHED, /* no store has been opened */
    LIBRARY_RUNNING,   /* HDF5 will tell us when it begins to close */
    LIBRARY_CLOSING,   /* no call of the program's is there to take an error */
} library_phase;

enum {
    PREDEFINED_TYPE_COUNT = 20,
    RECENT_TYPE_COUNT = 32
};

/* Datatypes that were translated lately. runtime_shutdown empties it. */
typedef struct type_cache {
    model_type *predefined[PREDEFINED_TYPE_COUNT];
    size_t last_predefined;
    struct recent_type {
        byte_buffer encoding;
        model_type *type;
    } recent[RECENT_TYPE_COUNT];
    /* Pairs of records for which the program has registered no conversion. */
    struct type_pair {
        model_type *from, *to;
    } unregistered[RECENT_TYPE_COUNT];
    size_t unregistered_count; /* the newest replaces the oldest */
} type_cache;

typedef struct connector_state {
    library_phase phase;
    struct vol_file *open_files;
    unsigned long stores_opened;
    bool has_failed_close; /* one of those may */
    /* Making and closing an anchor costs as much as the rest of a small store's open. */
    struct vol_anchor *spare_anchor;
    /* How id.c passes a handle through HDF5's API, which takes and gives only native objects. */
    const struct vol_handle *last_unwrapped;
    const void *left_unwrapped;
    /* The file that HDF5 has just asked for its token size, as it does before it uses the heap. */
    const struct vol_handle *heap_user;
    struct region_heap *regions; /* NULL until a program uses old-style region references */
    struct vol_mount *mounts;
    struct stand_in *stand_in; /* while HDF5 works on a user-defined link: see link_class.h */
    uint64_t last_printed;     /* a hash of the last line on stderr */
    size_t open_sources;       /* of all virtual datasets */
    struct native_sources *spare_sources; /* of the native dataset that closed last, or NULL */
    type_cache types;
} connector_state;

extern connector_state vol_state;

#endif
