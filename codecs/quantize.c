/* Rounds floats to the power of two that keeps a number of decimal digits. */
#include "codecs/codec.h"

#include <math.h>

static int configure(codec *self, const json *configuration, error_report *error)
{
    double *scale = self->settings;
    int digits = INT32_MAX;
    if (codec_integer(self, configuration, "digits", -300, 300, &digits, error) < 0 ||
        codec_filter_types(self, configuration, error) < 0)
        return -1;
    *scale = exp2(ceil(digits * log2(10)));
    return self->from.kind == 'f' && self->to.kind == 'f' ? 0 : codec_bad_type(self, error);
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    number_store(self->from, output, number_load(self->to, input));
    return true;
}

static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const double *scale = self->settings;
    long double value = number_load(self->from, input);
    number_store(self->to, output, rintl(value * *scale) / *scale);
    return !number_overflowed(value, self->to, output) ||
           codec_is_fill(self, input, self->from.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    if (self->from.size == self->to.size && self->from.big_endian == self->to.big_endian)
        return 0;
    return step_map_numbers(self, step, self->to.size, self->from.size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->from.size, self->to.size, encode_one, error);
}

const codec_class quantize_codec = {"quantize",
                                    "digits dtype astype",
                                    CODEC_ARRAY_TO_ARRAY,
                                    sizeof(double),
                                    configure,
                                    decode,
                                    encode,
                                    NULL};
