/* The groups that a node lies in, when it is opened as a store of its own. */
#ifndef STORAGE_ZARR_ABOVE_H
#define STORAGE_ZARR_ABOVE_H

#include "storage/kv/kv.h"

/* The last names of the keys that show a group, ending with NULL. */
extern const char *const zarr_group_keys[];

typedef struct zarr_above {
    bool has_group;
    /* Consolidated metadata lists the node or the group that holds it. The outermost group with
     * such metadata has a prefix of this length. */
    bool is_covered;
    size_t cover_length;
} zarr_above;

/* Looks at every prefix above `path`, and passes over those that may not be read. */
MUST_CHECK int zarr_look_above(kv_store *store, const char *path, zarr_above *above,
                               error_report *error);

#endif
