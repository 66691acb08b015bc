/* Where the elements of a virtual or external dataset are, between a creation list and the JSON
 * list that is stored. docs/format-hierarchy.md gives its form. A stored list may be damaged. */
#ifndef VOL_DATASET_MAPPING_H
#define VOL_DATASET_MAPPING_H

#include "storage/model/model.h"

#include <hdf5.h>

#define MAPPING_IS_DAMAGED "its list of sources is damaged"

enum {
    LIMITED = -1
};

typedef struct hyperslab {
    unsigned rank;
    int unlimited_axis; /* whose count or block is H5S_UNLIMITED; or LIMITED */
    hsize_t start[MAX_RANK];
    hsize_t stride[MAX_RANK];
    hsize_t count[MAX_RANK];
    hsize_t block[MAX_RANK];
} hyperslab;

/* Sets the properties' layout and sources, if the list has any. */
MUST_CHECK int mappings_from_hdf5(hid_t list, model_properties *properties, error_report *error);
MUST_CHECK int mappings_to_hdf5(const json *mappings, const model_space *space, hid_t list,
                                error_report *error);
/* Gives the name of a file in a list of external ones, or NULL to fail. Takes over `name`.
 * `position` is the first byte of the dataset that the file holds. */
typedef char *(*raw_file_finder)(void *context, char *name, uint64_t position, error_report *error);
/* `find` may be NULL. */
MUST_CHECK int raw_files_to_hdf5(const json *files, raw_file_finder find, void *context, hid_t list,
                                 error_report *error);

/* An entry's "file" or "path", from malloc. */
MUST_CHECK char *mapping_name(const json *entry, const char *key, error_report *error);
/* The text of a mapping's "virtual" or "source" selection, or NULL for all of a space. */
const char *mapping_selection(const json *mapping, const char *key);
/* Moves past the next hyperslab of such a text. False for a damaged one. */
bool hyperslab_read(const char **text, hyperslab *slab);
/* The hyperslab of such a selection, if that is unlimited. */
bool mapping_read_unlimited(const json *mapping, const char *key, hyperslab *slab);
/* On a limited axis, one past its last position. */
hsize_t hyperslab_end(const hyperslab *slab, unsigned axis);
herr_t hyperslab_select(hid_t space, H5S_seloper_t operation, const hyperslab *slab);
MUST_CHECK int mapping_select(hid_t space, const char *slabs, error_report *error);

#endif
