/* HDF5 selections in the gather core's plain forms, with their offsets applied. */
#ifndef VOL_SELECTION_H
#define VOL_SELECTION_H

#include "storage/gather/plan/selection.h"
#include "storage/model/object/properties.h"

#include <hdf5.h>

/* A selection with the lists that it borrows. */
typedef struct vol_selection {
    selection plain;
    void *lists[MAX_RANK + 1];
    unsigned list_count;
} vol_selection;

/* `space` may be H5S_ALL or H5S_PLIST. Fails for elements outside the dataset. After any of these,
 * even when it fails, the selection must be cleared. */
MUST_CHECK int selection_of_file(hid_t space, hid_t transfer_list, const model_space *dataset,
                                 vol_selection *selected, error_report *error);
/* `space` is a real dataspace. */
MUST_CHECK int selection_of_space(hid_t space, vol_selection *selected, error_report *error);
void selection_clear(vol_selection *selected);

/* For a hyperslab selection whose extent and element count are set: a product of index lists where
 * it is one, and otherwise runs. */
MUST_CHECK int selection_from_union(hid_t space, vol_selection *selected, error_report *error);

/* A new dataspace with the selection that H5S_PLIST stands for. */
MUST_CHECK int selection_space_in_list(hid_t transfer_list, const model_space *dataset,
                                       hid_t *space, error_report *error);

/* Draws a selection's runs from HDF5, a batch at a time. */
enum {
    RUN_BATCH = 1024
};

typedef struct run_reader {
    hid_t iterator;
    uint64_t left; /* elements */
    size_t count;
    hsize_t offsets[RUN_BATCH];
    size_t lengths[RUN_BATCH];
} run_reader;

MUST_CHECK int run_reader_open(run_reader *reader, hid_t space, uint64_t element_count,
                               error_report *error);
/* Gives 1 with a batch, and 0 at the end. */
MUST_CHECK int run_reader_next(run_reader *reader, error_report *error);
void run_reader_close(run_reader *reader);

#endif
