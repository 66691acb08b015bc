/* A chain of codecs, between a chunk's elements and its stored bytes. Immutable once built, and
 * safe from any thread.
 *
 * A decoded chunk holds every element of the chunk's shape in C order. Fixed-size elements are in
 * the byte order of the array's data type, so the `bytes` codec alone changes nothing. Elements of
 * variable size are byte_views. Damaged input is ERROR_CORRUPT, with a message that completes
 * "chunk K of S ...", such as "fails its crc32c check". */
#ifndef CODECS_CHAIN_H
#define CODECS_CHAIN_H

#include "common/json.h"
#include "common/limits.h"

#include <stdbool.h>

typedef struct codec_chain codec_chain;

typedef struct number_type {
    char kind; /* NumPy's 'i', 'u' or 'f'; 0 for elements that are not numbers */
    uint8_t size;
    bool big_endian;
} number_type;

/* What a chain's decoded chunks hold. */
typedef struct chunk_form {
    unsigned rank;
    uint64_t shape[MAX_RANK + 1]; /* a shard's index has one more axis than the shard */
    size_t element_size;
    bool is_variable; /* elements are byte_views */
    size_t item_size; /* where such an element is a sequence of items; else 0 */
    number_type number;
    /* An element as one or two numbers of which the low bits count, be they ones that no codec can
     * compute with: a boolean, the parts of a complex number, int4. */
    number_type part;
    uint8_t part_bits;
    byte_view fill; /* one element's bytes, which must outlive the chain */
} chunk_form;

/* Each builds a chain from its part of an array's document. A codec that we lack is
 * ERROR_UNSUPPORTED. */
MUST_CHECK int chain_parse(const json *codecs, const chunk_form *form, codec_chain **chain,
                           error_report *error);
MUST_CHECK int chain_parse_v2(const json *document, const chunk_form *form, codec_chain **chain,
                              error_report *error);
void chain_free(codec_chain *chain);

/* An extension is a name, an object with a name and a configuration, or version 2's object with an
 * id. The name comes without "numcodecs.", and is empty when there is none. */
const char *extension_name(const json *extension);
bool extension_is(const json *extension, const char *name);
const json *extension_configuration(const json *extension);
/* Refuses an extension with a setting that is not among `keys`, which have spaces between them,
 * since any setting may change what stored bytes mean. `kind` is a noun for the message. */
MUST_CHECK int extension_check(const json *extension, const char *keys, const char *kind,
                               error_report *error);
/* The same for an object within an extension, which may be absent. */
MUST_CHECK int settings_check(const json *settings, const char *keys, const char *kind,
                              const char *name, error_report *error);
/* The byte order that a version 3 list of codecs gives to elements, inside shards too. */
bool codecs_are_big_endian(const json *codecs);

/* What Blosc's settings say, in any writer's spelling. The compressor is NULL, and the shuffle
 * BLOSC_BAD_SHUFFLE, when that setting is invalid. Any other negative shuffle is automatic. */
enum {
    BLOSC_BAD_SHUFFLE = -2
};
const char *blosc_stated_compressor(const json *configuration);
int blosc_stated_shuffle(const json *configuration);

/* Working memory, reused from chunk to chunk by one thread at a time. All zeros is empty. */
typedef struct codec_scratch {
    byte_buffer buffers[2];          /* each codec reads from one and writes to the other */
    struct codec_contexts *contexts; /* the compression libraries' own */
    bool skips_checksums;
} codec_scratch;

/* The bytes that its buffers hold on to. */
size_t codec_scratch_size(const codec_scratch *scratch);
/* Makes `kept` hold the bytes, unless it already does. Where they are large and lie in the scratch,
 * it takes their buffer over, so that they are not in memory twice. */
MUST_CHECK int codec_scratch_keep(codec_scratch *scratch, byte_view bytes, byte_buffer *kept,
                                  error_report *error);
void codec_scratch_free(codec_scratch *scratch);

/* The stored bytes are the decoded ones, so any range of them can be used alone. */
bool chain_is_identity(const codec_chain *chain);
/* Every encoding of a chunk has the size that chain_encoded_limit gives. */
bool chain_has_fixed_size(const codec_chain *chain);
/* No valid encoding of a chunk is larger. */
uint64_t chain_encoded_limit(const codec_chain *chain);
/* The most memory that decoding a chunk of fixed-size elements takes, with those elements. */
uint64_t chain_working_size(const codec_chain *chain);
/* Fails if a codec can only decode. */
MUST_CHECK int chain_check_writable(const codec_chain *chain, error_report *error);

/* Fills all of `elements`. Decoded views point into `encoded`, the scratch or the chain. */
MUST_CHECK int chain_decode(const codec_chain *chain, byte_view encoded, void *elements,
                            codec_scratch *scratch, error_report *error);
/* Elements of variable size are stored one after another and no more is done to them, so
 * chain_pick can read some of them alone. */
bool chain_can_pick(const codec_chain *chain);

typedef struct encoded_source {
    uint64_t size;
    /* Is asked for ranges within `size`, in ascending order. */
    int (*read)(void *context, uint64_t offset, void *bytes, size_t size, error_report *error);
    void *context;
} encoded_source;

/* Decodes those of the first `count` elements whose views come with a size. They will point into
 * `values`. */
MUST_CHECK int chain_pick(const codec_chain *chain, const encoded_source *source,
                          byte_view *elements, size_t count, byte_buffer *values,
                          error_report *error);
/* Encodes with such a chain, and copies no element. `room` then starts with `count` byte_views, to
 * be joined. False where chain_encode would fail. */
bool chain_list_parts(const codec_chain *chain, const byte_view *elements, byte_buffer *room,
                      size_t *count);
/* The result points into `elements` or the scratch. */
MUST_CHECK int chain_encode(const codec_chain *chain, const void *elements, byte_view *encoded,
                            codec_scratch *scratch, error_report *error);

#endif
