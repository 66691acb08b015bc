#include "codecs/blosc_zlib.h"

#include <blosc.h>

/* No Blosc buffer compresses better than zstd does on one repeated byte. */
enum {
    BEST_RATIO = 1 << 15
};

static const char *const compressors[] = {"lz4",  "blosclz", "lz4hc", "snappy",
                                          "zlib", "zstd",    NULL};

typedef struct settings {
    int compressor, level, shuffle, type_size, block_size;
} settings;

static int read_shuffle(codec *self, const json *configuration, error_report *error)
{
    static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle", NULL};
    settings *own = self->settings;
    own->shuffle = BLOSC_SHUFFLE;
    if (codec_integer(self, configuration, "shuffle", -1, 2, &own->shuffle, error) < 0 &&
        codec_choice(self, configuration, "shuffle", shuffles, &own->shuffle, error) < 0)
        return -1;
    if (own->shuffle < 0)
        own->shuffle = own->type_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    return 0;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    own->level = 5;
    codec_compresses(self);
    if (codec_choice(self, configuration, "cname", compressors, &own->compressor, error) < 0 ||
        codec_integer(self, configuration, "clevel", 0, 9, &own->level, error) < 0 ||
        codec_integer(self, configuration, "typesize", 0, INT_MAX, &own->type_size, error) < 0 ||
        codec_integer(self, configuration, "blocksize", 0, INT_MAX, &own->block_size, error) < 0)
        return -1;
    if (blosc_compname_to_compcode(compressors[own->compressor]) < 0)
        return error_set(error, ERROR_UNSUPPORTED, "codec blosc was built without %s",
                         compressors[own->compressor]);
    size_t type_size = own->type_size ? (size_t)own->type_size : self->decoded.chunk.element_size;
    own->type_size = type_size <= BLOSC_MAX_TYPESIZE ? (int)type_size : 1;
    return read_shuffle(self, configuration, error);
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    (void)self;
    size_t claimed;
    if (blosc_cbuffer_validate(input.data, input.size, &claimed) < 0)
        return DECOMPRESS_DAMAGED;
    if (claimed > *size)
        return DECOMPRESS_NEEDS_ROOM;
    *size = claimed;
    if (blosc_zlib_reads(input))
        return blosc_zlib_decompress(contexts, input, output);
    int made = blosc_decompress_ctx(input.data, output, claimed, 1);
    return made >= 0 && (size_t)made == claimed ? DECOMPRESS_DONE : DECOMPRESS_DAMAGED;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    size_t claimed;
    if (blosc_cbuffer_validate(step->data.data, step->data.size, &claimed) < 0 ||
        claimed / BEST_RATIO > step->data.size)
        return codec_damaged(self, error);
    return step_decompress(self, step, claimed, decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    const char *compressor = compressors[own->compressor];
    byte_view input = step->data;
    if (input.size > BLOSC_MAX_BUFFERSIZE)
        return error_set(error, ERROR_UNSUPPORTED, "is over blosc's limit of 2 GiB");
    struct codec_contexts *contexts = step_contexts(step, error);
    size_t room = input.size + BLOSC_MAX_OVERHEAD;
    uint8_t *output = contexts ? step_output(step, room, error) : NULL;
    if (!output)
        return -1;

    int level = own->level;
    if (strcmp(compressor, "zlib") == 0 && level > 0 && own->shuffle != BLOSC_BITSHUFFLE &&
        own->block_size == 0) {
        blosc_zlib_plan plan = {level, (size_t)own->type_size, own->shuffle == BLOSC_SHUFFLE};
        if (blosc_zlib_compress(contexts, plan, input, output, &step->data.size, error) < 0)
            return -1;
        if (step->data.size > 0)
            return 0;
        level = 0; /* the data is incompressible, so let c-blosc store it as it is */
    }
    int made = blosc_compress_ctx(level, own->shuffle, (size_t)own->type_size, input.size,
                                  input.data, output, room, compressor, (size_t)own->block_size, 1);
    step->data.size = (size_t)made;
    return made > 0 ? 0 : codec_failed(self, error);
}

const codec_class blosc_codec = {
    "blosc", CODEC_BYTES_TO_BYTES, sizeof(settings), configure, decode, encode, NULL};
