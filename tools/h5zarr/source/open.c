/* Opening a source. */
#include "source/source.h"

#include "vol/core/report.h"

int source_file_open(const char *name, hid_t access_list, hid_t *file, error_report *error)
{
    *file = H5Fopen(name, H5F_ACC_RDONLY, access_list);
    return *file < 0 ? error_from_hdf5(error, "cannot open %s", name) : 0;
}

int source_read(const placed_dataset *from, const dataset_block *part, const block_buffer *into,
                error_report *error)
{
    return block_read(from, part, into, error);
}

int source_coverage(hid_t dataset, block_coverage *coverage, error_report *error)
{
    return block_coverage_of(dataset, coverage, error);
}
