/* Rounds floats to fewer mantissa bits, with ties to even. Decoding changes nothing. */
#include "codecs/codec.h"

#include <limits.h>
#include <math.h>

static int configure(codec *self, const json *configuration, error_report *error)
{
    number_type type = self->decoded.chunk.number;
    int kept = -1, *dropped = self->settings;
    if (self->decoded.chunk.is_variable)
        return codec_bad_type(self, error);
    if (codec_integer(self, configuration, "keepbits", 0, INT_MAX, &kept, error) < 0)
        return -1;
    /* Integers and complex numbers are stored as they are, which every reader decodes rightly. */
    self->is_identity = type.kind != 'f' || self->decoded.chunk.element_size != type.size;
    if (self->is_identity)
        return 0;
    *dropped = number_precision(type) - 1 - kept;
    self->is_identity = *dropped <= 0;
    return codec_converts(self, type, type, error);
}

static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    number_type type = self->decoded.chunk.number;
    int dropped = *(int *)self->settings;
    uint64_t bits = number_load_bits(type, input);
    if (!isnan(number_load(type, input))) {
        bits += (bits >> dropped & 1) + (UINT64_C(1) << (dropped - 1)) - 1;
        bits = bits >> dropped << dropped;
    }
    number_store_bits(type, output, bits);
    return true;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    (void)self, (void)step, (void)error;
    return 0;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->from.size, self->to.size, encode_one, error);
}

const codec_class bitround_codec = {
    "bitround", "keepbits", CODEC_ARRAY_TO_ARRAY, sizeof(int), configure, decode, encode, NULL};
