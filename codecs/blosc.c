#include "codecs/blosc_zlib.h"
#include "common/encoding.h"

#include <blosc.h>

/* No Blosc buffer compresses better than zstd does on one repeated byte. */
enum {
    BEST_RATIO = 1 << 15
};

typedef struct settings {
    const char *compressor;
    int level, shuffle, type_size, block_size;
} settings;

/* GDAL keeps the case that its user typed. */
static bool is_word(const json *setting, const char *word)
{
    return json_text(setting) && ascii_casecmp(json_text(setting), word) == 0;
}

const char *blosc_stated_compressor(const json *configuration)
{
    static const char *const names[] = {"lz4", "blosclz", "lz4hc", "snappy", "zlib", "zstd"};
    const json *setting = json_get(configuration, "cname");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (json_kind_of(setting) <= JSON_NULL || is_word(setting, names[i]))
            return names[i];
    return NULL;
}

int blosc_stated_shuffle(const json *configuration)
{
    /* Zarr 3's name, and GDAL's. */
    static const char *const names[][2] = {[BLOSC_NOSHUFFLE] = {"noshuffle", "none"},
                                           [BLOSC_SHUFFLE] = {"shuffle", "byte"},
                                           [BLOSC_BITSHUFFLE] = {"bitshuffle", "bit"}};
    const json *setting = json_get(configuration, "shuffle");
    if (json_kind_of(setting) <= JSON_NULL)
        return BLOSC_SHUFFLE;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_word(setting, names[i][0]) || is_word(setting, names[i][1]))
            return (int)i;
    int8_t number;
    bool is_valid = number_from_json((number_type){'i', 1, false}, setting, (uint8_t *)&number) &&
                    number >= -1 && number <= BLOSC_BITSHUFFLE;
    return is_valid ? number : BLOSC_BAD_SHUFFLE;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    own->level = 5;
    own->compressor = blosc_stated_compressor(configuration);
    own->shuffle = blosc_stated_shuffle(configuration);
    codec_compresses(self);
    if (!own->compressor || own->shuffle == BLOSC_BAD_SHUFFLE)
        return codec_bad_setting(self, own->compressor ? "shuffle" : "cname", error);
    if (codec_integer(self, configuration, "clevel", 0, 9, &own->level, error) < 0 ||
        codec_integer(self, configuration, "typesize", 0, INT_MAX, &own->type_size, error) < 0 ||
        codec_integer(self, configuration, "blocksize", 0, INT_MAX, &own->block_size, error) < 0)
        return -1;
    if (blosc_compname_to_compcode(own->compressor) < 0)
        return error_set(error, ERROR_UNSUPPORTED, "codec blosc was built without %s",
                         own->compressor);
    size_t type_size = own->type_size ? (size_t)own->type_size : self->decoded.chunk.element_size;
    own->type_size = type_size <= BLOSC_MAX_TYPESIZE ? (int)type_size : 1;
    if (own->shuffle < 0)
        own->shuffle = own->type_size == 1 ? BLOSC_BITSHUFFLE : BLOSC_SHUFFLE;
    return 0;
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
    /* Some writers, such as z5, pad the buffer past the size in its header. */
    if (step->data.size > BLOSC_MIN_HEADER_LENGTH &&
        load_le32(step->data.data + BLOSC_ENCODED_SIZE_AT) < step->data.size)
        step->data.size = load_le32(step->data.data + BLOSC_ENCODED_SIZE_AT);
    if (blosc_cbuffer_validate(step->data.data, step->data.size, &claimed) < 0 ||
        claimed / BEST_RATIO > step->data.size)
        return codec_damaged(self, error);
    return step_decompress(self, step, claimed, decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    const char *compressor = own->compressor;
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

const codec_class blosc_codec = {"blosc",
                                 "cname clevel shuffle typesize blocksize nthreads",
                                 CODEC_BYTES_TO_BYTES,
                                 sizeof(settings),
                                 configure,
                                 decode,
                                 encode,
                                 NULL};
