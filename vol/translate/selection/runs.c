#include "vol/translate/selection/runs.h"

#include "vol/core/report.h"

#define UNREADABLE "cannot read the selection"

int run_reader_open(run_reader *reader, hid_t space, uint64_t element_count, error_report *error)
{
    reader->left = element_count;
    reader->iterator = H5Ssel_iter_create(space, 1, H5S_SEL_ITER_SHARE_WITH_DATASPACE);
    return reader->iterator < 0 ? error_from_hdf5(error, UNREADABLE) : 0;
}

int run_reader_next(run_reader *reader, error_report *error)
{
    size_t elements = 0;
    if (H5Ssel_iter_get_seq_list(reader->iterator, RUN_BATCH, reader->left, &reader->count,
                                 &elements, reader->offsets, reader->lengths) < 0)
        return error_from_hdf5(error, UNREADABLE);
    if (elements == 0 || elements > reader->left)
        return error_set(error, ERROR_INVALID, UNREADABLE);
    reader->left -= elements;
    return 0;
}

void run_reader_close(run_reader *reader)
{
    H5Ssel_iter_close(reader->iterator);
}
