/* Classic netCDF files: CDF-1, CDF-2 and CDF-5.
 *
 * netCDF-C reads the header, and makes an outline in memory: the netCDF-4 file that `nccopy -k nc4`
 * would, but with no elements. Those are read from the file's own bytes, because netCDF-C reads
 * only from disk, and gives zeros where a file is cut short. */
#ifndef TOOLS_H5ZARR_SOURCE_CLASSIC_H
#define TOOLS_H5ZARR_SOURCE_CLASSIC_H

#include "source/bytes.h"
#include "vol/copy/block.h"

typedef struct classic_variable {
    uint64_t start; /* in the file */
    size_t element_size;
    unsigned rank;
    hsize_t shape[MAX_RANK];
    bool has_records;  /* along its first axis, and they lie among those of other variables */
    H5O_token_t token; /* of its dataset in the outline */
} classic_variable;

typedef struct classic_file {
    file_bytes *bytes; /* borrowed */
    uint64_t header_size;
    uint64_t record_size;
    classic_variable *variables; /* in the order of netCDF's IDs */
    size_t count;
} classic_file;

/* classic_header.c */

bool classic_is_magic(const uint8_t magic[4]);
/* Finds where the variables lie, and fails if the file ends before they do. The caller frees
 * `variables`, after a failure too. */
MUST_CHECK int classic_locate(file_bytes *bytes, classic_file *file, error_report *error);

/* classic_outline.c */

/* Opens the outline, and fills in the variables' tokens. */
MUST_CHECK int classic_outline(classic_file *file, hid_t access_list, hid_t *outline,
                               error_report *error);

/* classic_read.c */

/* As block_read, from the variable that the dataset stands for. */
MUST_CHECK int classic_read(const classic_file *file, const classic_variable *variable,
                            const placed_dataset *from, const dataset_block *part,
                            const block_buffer *into, error_report *error);

#endif
