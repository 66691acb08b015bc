/* Classic netCDF files: CDF-1, CDF-2 and CDF-5.
 *
 * netCDF-C reads the header, and makes an outline in memory: the netCDF-4 file that `nccopy -k nc4`
 * would, but with no elements. Those are read from the file's own bytes, because netCDF-C reads
 * only from disk, and gives zeros where a file is cut short. */
#ifndef TOOLS_H5ZARR_SOURCE_CLASSIC_H
#define TOOLS_H5ZARR_SOURCE_CLASSIC_H

#include "source/bytes.h"
#include "vol/copy/block.h"

enum {
    CLASSIC_MAGIC_SIZE = 4
};

typedef struct header_span {
    size_t start;
    size_t size;
} header_span;

typedef struct classic_attribute {
    size_t owner; /* 0 for the file, and else a variable's number, from 1 */
    header_span name;
    header_span value;
} classic_attribute;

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
    uint64_t dimensions_start; /* in the header. The number of records comes before. */
    uint64_t record_size;
    classic_variable *variables; /* in the order of netCDF's IDs */
    size_t count;
    classic_attribute *attributes; /* in the header's order */
    size_t attribute_count;
} classic_file;

/* classic.c */

/* The caller closes the outline and frees the file, after a failure too. */
MUST_CHECK int classic_open(file_bytes *bytes, hid_t access_list, classic_file *file,
                            hid_t *outline, error_report *error);
void classic_free(classic_file *file);
/* A copy of an outline's type, in the file's byte order. */
hid_t classic_stored_type(hid_t type);

/* classic_header.c */

bool classic_is_magic(const uint8_t magic[CLASSIC_MAGIC_SIZE]);
/* Finds where the variables lie, and fails if the file ends before they do. */
MUST_CHECK int classic_locate(file_bytes *bytes, classic_file *file, error_report *error);

/* classic_outline.c */

/* Appends the image of an outline with no records, and gives the tokens of its `count` variables.
 */
MUST_CHECK int classic_make_outline(byte_view header, size_t count, byte_buffer *image,
                                    H5O_token_t *tokens, error_report *error);

/* classic_read.c */

/* As block_read, from the variable that the dataset stands for. */
MUST_CHECK int classic_read(const classic_file *file, const classic_variable *variable,
                            const placed_dataset *from, const dataset_block *part,
                            const block_buffer *into, error_report *error);

#endif
