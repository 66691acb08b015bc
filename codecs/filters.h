/* A chunk as HDF5's filters give it, and the same chunk as a chain of codecs stores it.
 *
 * Most filters run a compressor that Zarr has too, and at most frame its streams in another way. A
 * Blosc buffer can hold any such streams, shuffled or not. To reframe a chunk is to carry its
 * streams over without compressing them again. Safe from any thread. */
#ifndef CODECS_FILTERS_H
#define CODECS_FILTERS_H

#include "codecs/chain.h"

typedef enum filter_compressor {
    FILTERS_NONE,
    FILTERS_ZLIB,
    FILTERS_ZSTD,
    FILTERS_BLOSC,
    FILTERS_BZIP2,
    /* These three cut a chunk into blocks. */
    FILTERS_LZ4,
    FILTERS_BITSHUFFLE_LZ4,
    FILTERS_BITSHUFFLE_ZSTD,
} filter_compressor;

/* A pipeline of up to three filters, in this order. */
typedef struct filter_pipeline {
    size_t chunk_size; /* decoded, in bytes */
    size_t element_size;
    bool shuffles;
    filter_compressor compressor;
    int level;
    bool has_fletcher32;
} filter_pipeline;

/* Whether chunks can in general be carried over. */
bool filters_fit_chain(const filter_pipeline *pipeline, const codec_chain *chain);
/* Each gives false where this chunk cannot, or its frame is not that of one whole chunk. The
 * first makes a new buffer. The second gives a view into the stored bytes, which it changes. */
bool filters_to_stored(const filter_pipeline *pipeline, const codec_chain *chain,
                       byte_view filtered, byte_buffer *stored);
bool filters_from_stored(const filter_pipeline *pipeline, const codec_chain *chain,
                         byte_buffer *stored, byte_view *filtered);

/* gzip's checksum is of the inflated bytes, which cost far more than the rest. So filters_to_stored
 * leaves such a chunk in zlib's frame, for a worker to finish. */
bool filters_is_unfinished(const codec_chain *chain, byte_view stored);
/* Points the view of an unfinished chunk at its final bytes, in the scratch. A damaged stream stays
 * damaged. */
MUST_CHECK int filters_finish(const codec_chain *chain, size_t chunk_size, byte_view *stored,
                              codec_scratch *scratch, error_report *error);

/* Each runs the pipeline with our own codecs, and gives false if that fails or they lack one. */
bool filters_decode(const filter_pipeline *pipeline, byte_view filtered, void *elements);
bool filters_encode(const filter_pipeline *pipeline, const void *elements, byte_buffer *filtered);

#endif
