/* gzip and zlib: two framings of one compression. */
#include "codecs/codec.h"

#include <libdeflate.h>

enum {
    DEFAULT_LEVEL = 6,
    SMALLEST_GZIP_MEMBER = 18
};

struct libdeflate_compressor *deflate_compressor(struct codec_contexts *contexts, int level)
{
    if (!contexts->deflater || contexts->deflater_level != level) {
        libdeflate_free_compressor(contexts->deflater);
        contexts->deflater = libdeflate_alloc_compressor(level);
        contexts->deflater_level = level;
    }
    return contexts->deflater;
}

struct libdeflate_decompressor *deflate_decompressor(struct codec_contexts *contexts)
{
    if (!contexts->inflater)
        contexts->inflater = libdeflate_alloc_decompressor();
    return contexts->inflater;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    int *level = self->settings;
    *level = 1;
    codec_compresses(self);
    if (codec_integer(self, configuration, "level", -1, 12, level, error) < 0)
        return -1;
    if (*level < 0)
        *level = DEFAULT_LEVEL;
    return 0;
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    struct libdeflate_decompressor *inflater = deflate_decompressor(contexts);
    if (!inflater)
        return DECOMPRESS_NO_MEMORY;
    bool is_gzip = self->class == &gzip_codec;
    size_t room = *size;
    *size = 0;
    do { /* gzip data is a series of members */
        size_t used, made;
        enum libdeflate_result outcome =
            (is_gzip ? libdeflate_gzip_decompress_ex : libdeflate_zlib_decompress_ex)(
                inflater, input.data, input.size, output + *size, room - *size, &used, &made);
        if (outcome != LIBDEFLATE_SUCCESS)
            return outcome == LIBDEFLATE_INSUFFICIENT_SPACE ? DECOMPRESS_NEEDS_ROOM
                                                            : DECOMPRESS_DAMAGED;
        input = (byte_view){input.data + used, input.size - used};
        *size += made;
    } while (is_gzip && input.size > 0 && input.data[0] != 0);
    return DECOMPRESS_DONE;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    /* The decoded size in gzip's trailer is only a guess: truncated data ends in other bytes. */
    bool has_guess = self->class == &gzip_codec && input.size >= SMALLEST_GZIP_MEMBER;
    uint64_t guess = has_guess ? load_le32(input.data + input.size - 4) : 0;
    return step_decompress(self, step, guess <= self->decoded.size ? guess : 0, decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    struct codec_contexts *contexts = step_contexts(step, error);
    struct libdeflate_compressor *deflater =
        contexts ? deflate_compressor(contexts, *(int *)self->settings) : NULL;
    if (!deflater)
        return error_no_memory(error);
    byte_view input = step->data;
    uint8_t *output =
        step_output(step, libdeflate_gzip_compress_bound(deflater, input.size), error);
    if (!output)
        return -1;
    step->data.size =
        (self->class == &gzip_codec ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
            deflater, input.data, input.size, output, step->data.size);
    return step->data.size > 0 ? 0 : codec_failed(self, error);
}

const codec_class gzip_codec = {
    "gzip", "level", CODEC_BYTES_TO_BYTES, sizeof(int), configure, decode, encode, NULL};
const codec_class zlib_codec = {
    "zlib", "level", CODEC_BYTES_TO_BYTES, sizeof(int), configure, decode, encode, NULL};
