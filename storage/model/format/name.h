/* Link names as the names of Zarr nodes. */
#ifndef STORAGE_MODEL_FORMAT_NAME_H
#define STORAGE_MODEL_FORMAT_NAME_H

#include "common/buffer.h"

#include <stdbool.h>

/* The child that holds a group's link table: its links that are no nodes. */
#define LINK_TABLE_NAME "_hdf5"
/* Followed by a token: where an object with no link keeps its chunks, under the root. */
#define ORPHAN_PREFIX "_hdf5.unlinked."
/* The exclusive claim of the one `h5zarr convert` or `append` that is writing a store. */
#define COMMAND_CLAIM ORPHAN_PREFIX "h5zarr/"
/* Followed by a number for the writer: where it stages new datasets. */
#define STAGING_PREFIX ORPHAN_PREFIX "draft-"
/* netCDF's name for a variable that is named like a dimension but is not its coordinate. */
#define NON_COORDINATE_PREFIX "_nc4_non_coord_"

/* Each gives a string from malloc. A name too long for a file system does not come back whole. */
MUST_CHECK char *name_escape(const char *name, error_report *error);
MUST_CHECK char *name_unescape(const char *stored, error_report *error);
bool name_is_metadata(const char *name);
/* A file that a file manager leaves behind. */
bool name_is_stray(const char *name);
/* Whether another program's node may have this name, as it is. */
bool name_is_usable(const char *stored);
/* What follows NON_COORDINATE_PREFIX, or NULL. */
const char *name_of_variable(const char *name);

#endif
