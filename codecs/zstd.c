#include "codecs/codec.h"

#include <limits.h>
#include <zstd.h>
#include <zstd_errors.h>

typedef struct settings {
    int level;
    bool checksum;
} settings;

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    const json *checksum = json_get(configuration, "checksum");
    own->checksum = json_is_true(checksum) || json_is_text(checksum, "YES"); /* GDAL's spelling */
    codec_compresses(self);
    /* libzstd clamps the level to its own range. */
    return codec_integer(self, configuration, "level", INT_MIN, INT_MAX, &own->level, error);
}

/* Leaves out zeros that follow the last frame. */
static size_t unpadded_size(byte_view input)
{
    size_t end = input.size, at = 0;
    while (end > 0 && input.data[end - 1] == 0)
        end--;
    while (at < end && end < input.size) {
        size_t frame = ZSTD_findFrameCompressedSize(input.data + at, input.size - at);
        if (ZSTD_isError(frame))
            return input.size;
        at += frame;
    }
    return at > 0 ? at : input.size;
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    (void)self;
    if (!contexts->zstd_decompressor && !(contexts->zstd_decompressor = ZSTD_createDCtx()))
        return DECOMPRESS_NO_MEMORY;
    *size = ZSTD_decompressDCtx(contexts->zstd_decompressor, output, *size, input.data, input.size);
    if (!ZSTD_isError(*size))
        return DECOMPRESS_DONE;
    return ZSTD_getErrorCode(*size) == ZSTD_error_dstSize_tooSmall ? DECOMPRESS_NEEDS_ROOM
                                                                   : DECOMPRESS_DAMAGED;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    step->data.size = unpadded_size(step->data);
    uint64_t claimed = ZSTD_getFrameContentSize(step->data.data, step->data.size);
    return step_decompress(self, step, claimed >= ZSTD_CONTENTSIZE_ERROR ? 0 : claimed, decompress,
                           error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    struct codec_contexts *contexts = step_contexts(step, error);
    byte_view input = step->data;
    uint8_t *output = contexts ? step_output(step, ZSTD_compressBound(input.size), error) : NULL;
    if (!output)
        return -1;
    if (!contexts->zstd_compressor && !(contexts->zstd_compressor = ZSTD_createCCtx()))
        return error_no_memory(error);

    ZSTD_CCtx *context = contexts->zstd_compressor;
    ZSTD_CCtx_reset(context, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, own->level);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, own->checksum);
    step->data.size = ZSTD_compress2(context, output, step->data.size, input.data, input.size);
    /* With room for the worst case, only an allocation can fail. */
    return ZSTD_isError(step->data.size) ? error_no_memory(error) : 0;
}

const codec_class zstd_codec = {
    "zstd", "level checksum", CODEC_BYTES_TO_BYTES, sizeof(settings), configure, decode, encode,
    NULL};
