/* Rounds floats to the power of two that keeps a number of decimal digits. */
#include "codecs/codec.h"

#include <math.h>

typedef struct settings {
    number_type decoded, encoded;
    double scale;
} settings;

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    int digits = INT32_MAX;
    if (codec_integer(self, configuration, "digits", -300, 300, &digits, error) < 0 ||
        codec_filter_types(self, configuration, &own->decoded, &own->encoded, error) < 0)
        return -1;
    own->scale = exp2(ceil(digits * log2(10)));
    return own->decoded.kind == 'f' && own->encoded.kind == 'f' ? 0 : codec_bad_type(self, error);
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    number_store(own->decoded, output, number_load(own->encoded, input));
    return true;
}

static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    long double value = number_load(own->decoded, input);
    number_store(own->encoded, output, rintl(value * own->scale) / own->scale);
    return !number_overflowed(value, own->encoded, output) ||
           codec_is_fill(self, input, own->decoded.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    if (own->decoded.size == own->encoded.size &&
        own->decoded.big_endian == own->encoded.big_endian)
        return 0;
    return step_map_numbers(self, step, own->encoded.size, own->decoded.size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    return step_map_numbers(self, step, own->decoded.size, own->encoded.size, encode_one, error);
}

const codec_class quantize_codec = {
    "quantize", CODEC_ARRAY_TO_ARRAY, sizeof(settings), configure, decode, encode, NULL};
