#include "codecs/codec.h"

#include <bzlib.h>
#include <limits.h>

static int configure(codec *self, const json *configuration, error_report *error)
{
    int *level = self->settings;
    *level = 1;
    codec_compresses(self);
    return codec_integer(self, configuration, "level", 1, 9, level, error);
}

static unsigned clipped(size_t size)
{
    return size < UINT_MAX ? (unsigned)size : UINT_MAX;
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    (void)self, (void)contexts;
    bz_stream stream = {.next_in = (char *)input.data,
                        .avail_in = clipped(input.size),
                        .next_out = (char *)output,
                        .avail_out = clipped(*size)};
    int status;
    do { /* streams may be joined end to end, and padding may follow */
        if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK)
            return DECOMPRESS_NO_MEMORY;
        status = BZ2_bzDecompress(&stream);
        BZ2_bzDecompressEnd(&stream);
    } while (status == BZ_STREAM_END && stream.avail_in > 0 && *stream.next_in == 'B');
    *size = (size_t)((uint8_t *)stream.next_out - output);
    if (status == BZ_OK && stream.avail_out == 0 && stream.avail_in > 0)
        return DECOMPRESS_NEEDS_ROOM;
    return status == BZ_STREAM_END  ? DECOMPRESS_DONE
           : status == BZ_MEM_ERROR ? DECOMPRESS_NO_MEMORY
                                    : DECOMPRESS_DAMAGED;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_decompress(self, step, 0, decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    if (input.size > UINT_MAX)
        return codec_failed(self, error);
    unsigned size = clipped(input.size + input.size / 100 + 601); /* the manual's worst case */
    uint8_t *output = step_output(step, size, error);
    if (!output)
        return -1;
    int status = BZ2_bzBuffToBuffCompress((char *)output, &size, (char *)input.data,
                                          (unsigned)input.size, *(int *)self->settings, 0, 0);
    step->data.size = size;
    if (status == BZ_MEM_ERROR)
        return error_no_memory(error);
    return status == BZ_OK ? 0 : codec_failed(self, error);
}

const codec_class bz2_codec = {
    "bz2", "level", CODEC_BYTES_TO_BYTES, sizeof(int), configure, decode, encode, NULL};
