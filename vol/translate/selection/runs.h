/* A selection's runs of adjacent elements, drawn from HDF5 a batch at a time. */
#ifndef VOL_TRANSLATE_SELECTION_RUNS_H
#define VOL_TRANSLATE_SELECTION_RUNS_H

#include "common/error.h"

#include <hdf5.h>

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
/* Fills the reader with a batch. Call it only while elements are left. */
MUST_CHECK int run_reader_next(run_reader *reader, error_report *error);
void run_reader_close(run_reader *reader);

#endif
