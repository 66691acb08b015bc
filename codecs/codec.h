/* What a codec implements, and what it may use. Private to codecs/.
 *
 * To add one, define its codec_class in a file of its own, and list it here and in registry.c. */
#ifndef CODECS_CODEC_H
#define CODECS_CODEC_H

#include "codecs/number.h"

/* The data on one side of a codec. */
typedef struct codec_form {
    chunk_form chunk;
    uint64_t size; /* in bytes; an upper bound unless exact */
    bool is_exact;
} codec_form;

/* In the order that a version 3 chain must have. */
typedef enum codec_role {
    CODEC_ARRAY_TO_ARRAY,
    CODEC_ARRAY_TO_BYTES,
    CODEC_BYTES_TO_BYTES
} codec_role;

typedef struct codec {
    const struct codec_class *class;
    int format; /* of the document that named it */
    codec_form decoded, encoded;
    number_type from, to; /* set by codec_converts */
    uint8_t encoded_fill[8];
    bool is_identity; /* the chain leaves it out */
    void *settings;
    max_align_t settings_room[];
} codec;

/* One chunk on its way through a chain. A codec replaces `data` by its result. */
typedef struct codec_step {
    byte_view data;
    uint8_t *destination; /* where the last decoder's result belongs; else NULL */
    codec_scratch *scratch;
} codec_step;

typedef struct codec_class {
    const char *name; /* without "numcodecs." */
    const char *keys; /* of its settings, with spaces between; any other is refused */
    codec_role role;
    size_t settings_size;
    /* Fills the zeroed settings, and changes `encoded`, which starts as a copy of `decoded`. */
    int (*configure)(codec *self, const json *configuration, error_report *error);
    /* The chain checks the sizes of the input and the result against `encoded` and `decoded`. */
    int (*decode)(const codec *self, codec_step *step, error_report *error);
    /* NULL for a codec that is only read. */
    int (*encode)(const codec *self, codec_step *step, error_report *error);
    void (*clear)(codec *self); /* optional; also called after `configure` fails */
} codec_class;

extern const codec_class adler32_codec, astype_codec, base64_codec, bitround_codec, blosc_codec,
    bytes_codec, bz2_codec, cast_value_codec, categorize_codec, crc32_codec, crc32c_codec,
    delta_codec, fixedscaleoffset_codec, fletcher32_codec, gzip_codec, hdf_strings_codec,
    jenkins_lookup3_codec, json2_codec, lz4_codec, lzma_codec, numcodecs_packbits_codec,
    packbits_codec, quantize_codec, scale_offset_codec, sharding_codec, shuffle_codec,
    transpose_codec, vlen_array_codec, vlen_bytes_codec, vlen_utf8_codec, zlib_codec, zstd_codec;

/* The class that an entry of a document names, or NULL. */
const codec_class *codec_find(const json *entry);

/* A chain's codecs in the order of encoding, without those that change nothing. NULL after the
 * last. */
const codec *chain_codec(const codec_chain *chain, size_t index);

/* For crc32c and fletcher32. */
uint32_t checksum_of(const codec_class *class, byte_view data);
bool checksum_is_at_end(const codec *self);

/* Made on first need by the codec that uses them, and freed with the scratch. */
struct codec_contexts {
    struct ZSTD_CCtx_s *zstd_compressor;
    struct ZSTD_DCtx_s *zstd_decompressor;
    struct libdeflate_compressor *deflater;
    int deflater_level;
    struct libdeflate_decompressor *inflater;
    byte_buffer block;  /* for use within one call of a codec */
    byte_buffer values; /* what decoded variable-size elements point into */
    codec_scratch inner;
};

/* Each is NULL when out of memory. */
struct libdeflate_compressor *deflate_compressor(struct codec_contexts *contexts, int level);
struct libdeflate_decompressor *deflate_decompressor(struct codec_contexts *contexts);

/* Each gives NULL with the report filled in. */
struct codec_contexts *step_contexts(codec_step *step, error_report *error);
/* Makes room for a result that does not overlap the input, and points `data` at that room. */
uint8_t *step_output(codec_step *step, uint64_t size, error_report *error);
/* The scratch buffer that holds `data`, or NULL. */
byte_buffer *step_input_buffer(const codec_step *step);
/* A scratch buffer that does not hold it. */
byte_buffer *step_output_buffer(const codec_step *step);

typedef enum decompress_result {
    DECOMPRESS_DONE,
    DECOMPRESS_NEEDS_ROOM,
    DECOMPRESS_DAMAGED,
    DECOMPRESS_NO_MEMORY
} decompress_result;

/* `*size` is the capacity of `output` on entry, and the size of the result on return. */
typedef decompress_result (*decompress_function)(const codec *self, struct codec_contexts *contexts,
                                                 byte_view input, uint8_t *output, size_t *size);

/* Decompresses `data`, never past the decoded size. `claimed` is the size in the data's own header,
 * or 0. Where the true size is unknown, it tries again with more room until the output fits. */
MUST_CHECK int step_decompress(const codec *self, codec_step *step, uint64_t claimed,
                               decompress_function decompress, error_report *error);
MUST_CHECK int codec_damaged(const codec *self, error_report *error);
MUST_CHECK int codec_failed(const codec *self, error_report *error);

/* Turns one number into another. False when the result's type cannot hold it. */
typedef bool (*number_function)(const codec *self, const uint8_t *input, uint8_t *output);

/* Replaces each number of `data`, of size `from`, by one of size `to`. */
MUST_CHECK int step_map_numbers(const codec *self, codec_step *step, size_t from, size_t to,
                                number_function function, error_report *error);
MUST_CHECK int codec_out_of_range(const codec *self, error_report *error);

/* For `configure`. An absent or null setting leaves `value` as it is. */
MUST_CHECK int codec_integer(const codec *self, const json *configuration, const char *key,
                             int64_t lowest, int64_t highest, int *value, error_report *error);
/* Gives the position of the setting's text in a NULL-terminated list. */
MUST_CHECK int codec_choice(const codec *self, const json *configuration, const char *key,
                            const char *const *choices, int *value, error_report *error);
MUST_CHECK int codec_bad_setting(const codec *self, const char *key, error_report *error);
MUST_CHECK int codec_bad_type(const codec *self, error_report *error);
/* Makes `encoded` the output of a compressor. */
void codec_compresses(codec *self);
/* Makes `encoded` hold as many numbers of the type `to` as `decoded` has of the type `from`. */
MUST_CHECK int codec_converts(codec *self, number_type from, number_type to, error_report *error);
/* Reads the "dtype" and "astype" of a numcodecs filter, and calls codec_converts. */
MUST_CHECK int codec_filter_types(codec *self, const json *configuration, error_report *error);
/* For a codec that treats each number alone: gives `encoded` the encoding of the fill value. */
MUST_CHECK int codec_encode_fill(codec *self, error_report *error);
bool codec_is_fill(const codec *self, const uint8_t *element, size_t size);

/* For chain_pick and chain_list_parts. */
bool codec_is_vlen(const codec *self);
bool vlen_list_parts(const codec *self, const byte_view *elements, byte_buffer *room,
                     size_t *count);
MUST_CHECK int vlen_pick(const codec *self, const encoded_source *source, byte_view *elements,
                         size_t count, byte_buffer *values, error_report *error);

#endif
