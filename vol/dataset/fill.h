/* Gives a selection in memory a dataset's fill value, before some of it is read over. */
#ifndef VOL_DATASET_FILL_H
#define VOL_DATASET_FILL_H

#include "vol/dataset/transfer.h"

/* Start with zeros. */
typedef struct virtual_fill {
    const transfer_batch *call;
    void *buffer;
    hid_t memory;
    size_t size;
    uint8_t *shared; /* a value with parts of variable length, and room for another; or NULL */
} virtual_fill;

/* For a dataset of either kind, and a batch of one. Takes over `memory`. */
MUST_CHECK int fill_begin(const vol_handle *dataset, const transfer_batch *call, void *buffer,
                          hid_t memory, virtual_fill *fill, error_report *error);
/* Until then, the filled elements share their parts of variable length. Passes on a failure. */
MUST_CHECK int fill_end(virtual_fill *fill, int status, error_report *error);

#endif
