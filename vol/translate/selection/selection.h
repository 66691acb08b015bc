/* HDF5 selections in the gather core's plain forms, with their offsets applied. */
#ifndef VOL_TRANSLATE_SELECTION_SELECTION_H
#define VOL_TRANSLATE_SELECTION_SELECTION_H

#include "storage/gather/selection.h"
#include "storage/model/model.h"

#include <hdf5.h>
#include <stdlib.h>

/* A selection, and the lists that it points at, which this owns. */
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
/* The outer product of H5zarr_read_indexed, whose arguments have not been checked. */
MUST_CHECK int selection_of_lists(const hsize_t *const index[], const hsize_t count[],
                                  const model_space *space, vol_selection *selected,
                                  error_report *error);

static inline void selection_clear(vol_selection *selected)
{
    while (selected->list_count > 0)
        free(selected->lists[--selected->list_count]);
}

#define SELECTION_UNREADABLE "cannot read the selection"

/* Both complete a selection whose extent and element count are set. A union of hyperslabs, whose
 * axes come as its bounds, becomes a product of index lists where it is one, and otherwise runs. */
MUST_CHECK int selection_from_points(hid_t space, vol_selection *selected, error_report *error);
MUST_CHECK int selection_from_union(hid_t space, vol_selection *selected, error_report *error);

/* A new dataspace with the selection that H5S_PLIST stands for. */
MUST_CHECK int selection_space_in_list(hid_t transfer_list, const model_space *dataset,
                                       hid_t *space, error_report *error);

#endif
