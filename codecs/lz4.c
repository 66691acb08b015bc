/* numcodecs' framing: the decoded size, then one LZ4 block. */
#include "codecs/codec.h"

#include <limits.h>
#include <lz4.h>

enum {
    HEADER_SIZE = 4,
    BEST_RATIO = 255
};

static int configure(codec *self, const json *configuration, error_report *error)
{
    codec_compresses(self);
    return codec_integer(self, configuration, "acceleration", INT_MIN, INT_MAX, self->settings,
                         error);
}

static decompress_result decompress(const codec *self, struct codec_contexts *contexts,
                                    byte_view input, uint8_t *output, size_t *size)
{
    (void)self, (void)contexts;
    size_t claimed = load_le32(input.data);
    if (claimed > LZ4_MAX_INPUT_SIZE || claimed > input.size * BEST_RATIO)
        return DECOMPRESS_DAMAGED;
    if (claimed > *size)
        return DECOMPRESS_NEEDS_ROOM;
    *size = claimed;
    int made = LZ4_decompress_safe((const char *)input.data + HEADER_SIZE, (char *)output,
                                   (int)input.size - HEADER_SIZE, (int)claimed);
    return made == (int)claimed ? DECOMPRESS_DONE : DECOMPRESS_DAMAGED;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    if (step->data.size <= HEADER_SIZE || step->data.size > INT_MAX)
        return codec_damaged(self, error);
    return step_decompress(self, step, load_le32(step->data.data), decompress, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    if (input.size > LZ4_MAX_INPUT_SIZE)
        return codec_failed(self, error);
    int room = LZ4_compressBound((int)input.size);
    uint8_t *output = step_output(step, HEADER_SIZE + (size_t)room, error);
    if (!output)
        return -1;
    store_le32(output, (uint32_t)input.size);
    int made = LZ4_compress_fast((const char *)input.data, (char *)output + HEADER_SIZE,
                                 (int)input.size, room, *(int *)self->settings);
    step->data.size = HEADER_SIZE + (size_t)made;
    return made > 0 ? 0 : codec_failed(self, error);
}

const codec_class lz4_codec = {
    "lz4", "acceleration", CODEC_BYTES_TO_BYTES, sizeof(int), configure, decode, encode, NULL};
