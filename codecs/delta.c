/* The first number, then the difference of each from the one before. */
#include "codecs/codec.h"

#include <math.h>

typedef struct settings {
    number_type decoded, encoded;
} settings;

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    return codec_filter_types(self, configuration, &own->decoded, &own->encoded, error);
}

static bool is_integral(const settings *own)
{
    return own->decoded.kind != 'f' && own->encoded.kind != 'f';
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    const settings own = *(settings *)self->settings;
    const uint8_t *input = step->data.data, *end = input + step->data.size;
    uint8_t *output = step_output(step, self->decoded.size, error);
    if (!output)
        return -1;
    uint64_t bits = 0;
    double sum = -0.0; /* adding to it changes no number, not even -0.0 */
    for (; input < end; input += own.encoded.size, output += own.decoded.size) {
        if (is_integral(&own)) {
            bits += number_extend(own.encoded, number_load_bits(own.encoded, input));
            number_store_bits(own.decoded, output, bits);
        } else {
            sum = number_round(own.decoded, sum + (double)number_load(own.encoded, input));
            number_store(own.decoded, output, sum);
        }
    }
    return 0;
}

/* numcodecs lets a difference overflow in silence. Here only the fill value may, since it pads the
 * chunks at an array's edge. */
static int encode_integers(const codec *self, byte_view input, uint8_t *output, error_report *error)
{
    const settings own = *(settings *)self->settings;
    uint64_t sum = 0;
    for (size_t at = 0; at < input.size; at += own.decoded.size, output += own.encoded.size) {
        uint64_t bits = number_load_bits(own.decoded, input.data + at);
        uint64_t difference = number_extend(own.decoded, bits - sum);
        number_store_bits(own.encoded, output, difference);
        sum += number_extend(own.encoded, difference);
        if (number_extend(own.decoded, sum - bits) != 0 &&
            !codec_is_fill(self, input.data + at, own.decoded.size))
            return codec_out_of_range(self, error);
    }
    return 0;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings own = *(settings *)self->settings;
    byte_view input = step->data;
    uint8_t *output = step_output(step, self->encoded.size, error);
    if (!output)
        return -1;
    if (is_integral(&own))
        return encode_integers(self, input, output, error);
    double previous = 0;
    for (size_t at = 0; at < input.size; at += own.decoded.size, output += own.encoded.size) {
        double value = (double)number_load(own.decoded, input.data + at);
        if (isfinite(value) && !isfinite(previous))
            return error_set(
                error, ERROR_INVALID,
                "has a number after a NaN or infinity, which its delta codec would lose");
        double difference = number_round(own.decoded, value - previous);
        number_store(own.encoded, output, difference);
        long double stored = number_load(own.encoded, output);
        /* An integer may wrap or drop a fraction, and a narrow float may overflow. */
        bool fits = own.encoded.kind == 'f' ? !number_overflowed(value, own.encoded, output)
                                            : stored == difference;
        if (!fits && !codec_is_fill(self, input.data + at, own.decoded.size))
            return codec_out_of_range(self, error);
        previous = fits ? value : number_round(own.decoded, previous + (double)stored);
    }
    return 0;
}

const codec_class delta_codec = {
    "delta", CODEC_ARRAY_TO_ARRAY, sizeof(settings), configure, decode, encode, NULL};
