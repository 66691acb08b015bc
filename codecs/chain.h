/* A chain of codecs, between a chunk's elements and its stored bytes. Immutable once built, and
 * safe from any thread.
 *
 * A decoded chunk holds every element of the chunk's shape in C order. Fixed-size elements are in
 * the byte order of the array's data type, so the `bytes` codec alone changes nothing. Elements of
 * variable size are byte_views. Damaged input is ERROR_CORRUPT, with a message that completes
 * "chunk K of S ...", such as "fails its crc32c check". */
#ifndef CODECS_CHAIN_H
#define CODECS_CHAIN_H

#include "common/buffer.h"

#include <stdbool.h>

typedef struct codec_chain codec_chain;

/* Working memory, reused from chunk to chunk by one thread at a time. All zeros is empty. */
typedef struct codec_scratch {
    byte_buffer stages[2];
    struct codec_contexts *contexts; /* the compression libraries' own */
} codec_scratch;

void codec_scratch_free(codec_scratch *scratch);

/* The stored bytes are the decoded ones, so any range of them can be used alone. */
bool chain_is_identity(const codec_chain *chain);
/* No valid encoding of a chunk is larger. */
uint64_t chain_encoded_limit(const codec_chain *chain);

/* Fills all of `elements`. Decoded views point into `encoded` or the scratch. */
MUST_CHECK int chain_decode(const codec_chain *chain, byte_view encoded, void *elements,
                            codec_scratch *scratch, error_report *error);
/* The result points into `elements` or the scratch. */
MUST_CHECK int chain_encode(const codec_chain *chain, const void *elements, byte_view *encoded,
                            codec_scratch *scratch, error_report *error);

#endif
