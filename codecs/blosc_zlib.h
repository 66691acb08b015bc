/* Blosc buffers whose blocks are zlib streams, made and read with libdeflate. HDF5's usual shuffle
 * and deflate are stored this way. c-blosc takes no compressor but those it was built with, and its
 * zlib needs over twice the time in either direction. */
#ifndef CODECS_BLOSC_ZLIB_H
#define CODECS_BLOSC_ZLIB_H

#include "codecs/codec.h"

/* A Blosc buffer's header. */
enum {
    BLOSC_FLAGS_AT = 2,
    BLOSC_TYPE_SIZE_AT = 3,
    BLOSC_DECODED_SIZE_AT = 4,
    BLOSC_BLOCK_SIZE_AT = 8,
    BLOSC_ENCODED_SIZE_AT = 12,
    BLOSC_UNSPLIT = 0x10, /* a flag: each block is one stream */
};

/* Both take a buffer that blosc_cbuffer_validate accepted. `output` has the size that it states. */
bool blosc_zlib_reads(byte_view input);
decompress_result blosc_zlib_decompress(struct codec_contexts *contexts, byte_view input,
                                        uint8_t *output);

typedef struct blosc_zlib_plan {
    int level;
    size_t type_size;
    bool shuffle;
} blosc_zlib_plan;

/* `*size` is the capacity of `output` on entry, and on return the result's size: 0 if it did not
 * fit. */
MUST_CHECK int blosc_zlib_compress(struct codec_contexts *contexts, blosc_zlib_plan plan,
                                   byte_view input, uint8_t *output, size_t *size,
                                   error_report *error);

#endif
