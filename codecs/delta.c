/* The first number, then the difference of each from the one before. */
#include "codecs/codec.h"
#include "common/float_env.h"

#include <math.h>

static bool is_integral(number_type from, number_type to)
{
    return from.kind != 'f' && to.kind != 'f';
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    const number_type from = self->from, to = self->to;
    const uint8_t *input = step->data.data, *end = input + step->data.size;
    uint8_t *output = step_output(step, self->decoded.size, error);
    if (!output)
        return -1;
    uint64_t bits = 0;
    double sum = -0.0; /* adding to it changes no number, not even -0.0 */
    for (; input < end; input += to.size, output += from.size) {
        if (is_integral(from, to)) {
            bits += number_extend(to, number_load_bits(to, input));
            number_store_bits(from, output, bits);
        } else {
            sum = number_round(from, sum + (double)number_load(to, input));
            number_store(from, output, sum);
        }
    }
    return 0;
}

/* numcodecs lets a difference overflow in silence. Here only the fill value may, since it pads the
 * chunks at an array's edge. */
static int encode_integers(const codec *self, byte_view input, uint8_t *output, error_report *error)
{
    const number_type from = self->from, to = self->to;
    uint64_t sum = 0;
    for (size_t at = 0; at < input.size; at += from.size, output += to.size) {
        uint64_t bits = number_load_bits(from, input.data + at);
        uint64_t difference = number_extend(from, bits - sum);
        number_store_bits(to, output, difference);
        sum += number_extend(to, difference);
        if (number_extend(from, sum - bits) != 0 &&
            !codec_is_fill(self, input.data + at, from.size))
            return codec_out_of_range(self, error);
    }
    return 0;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    const number_type from = self->from, to = self->to;
    byte_view input = step->data;
    uint8_t *output = step_output(step, self->encoded.size, error);
    if (!output)
        return -1;
    if (is_integral(from, to))
        return encode_integers(self, input, output, error);
    double previous = 0;
    for (size_t at = 0; at < input.size; at += from.size, output += to.size) {
        double value = (double)number_load(from, input.data + at);
        if (isfinite(value) && !isfinite(previous))
            return error_set(
                error, ERROR_INVALID,
                "has a number after a NaN or infinity, which its delta codec would lose");
        double difference = number_round(from, value - previous);
        number_store(to, output, difference);
        long double stored = number_load(to, output);
        /* An integer may wrap or drop a fraction, and a narrow float may overflow. */
        bool fits = to.kind == 'f' ? !number_overflowed(value, to, output) : stored == difference;
        if (!fits && !codec_is_fill(self, input.data + at, from.size))
            return codec_out_of_range(self, error);
        previous = fits ? value : number_round(from, previous + (double)stored);
    }
    return 0;
}

const codec_class delta_codec = {
    "delta", "dtype astype", CODEC_ARRAY_TO_ARRAY, 0, codec_filter_types, decode, encode, NULL};
