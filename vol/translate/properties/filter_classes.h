/* The zstd and blosc filters. Their numbers, parameters and chunks are those registered with the
 * HDF Group, so other programs' plugins read what these write, and the reverse. */
#ifndef VOL_TRANSLATE_PROPERTIES_FILTER_CLASSES_H
#define VOL_TRANSLATE_PROPERTIES_FILTER_CLASSES_H

#include <hdf5.h>
#include <stdint.h>

enum {
    FILTER_BLOSC = 32001,
    FILTER_ZSTD = 32015,
    FILTER_SIZE_CHECK = 65470 /* in the range for private use; never in a file */
};

/* The places of blosc's parameters. Those from the level on may be left out. */
enum {
    BLOSC_AT_REVISION,
    BLOSC_AT_FORMAT,
    BLOSC_AT_ELEMENT_SIZE,
    BLOSC_AT_CHUNK_SIZE,
    BLOSC_AT_LEVEL,
    BLOSC_AT_SHUFFLE,
    BLOSC_AT_COMPRESSOR,
    BLOSC_VALUE_COUNT
};

extern const H5Z_class2_t filter_zstd_class;
extern const H5Z_class2_t filter_blosc_class;
/* Changes nothing, and fails unless the chunk has as many bytes as its one parameter says. */
extern const H5Z_class2_t filter_size_check_class;

/* Fills in the parameters before the level, which describe the dataset. */
void filter_blosc_describe(size_t element_size, uint64_t chunk_size, unsigned *values);
unsigned filter_blosc_compressor(const char *name);

#endif
