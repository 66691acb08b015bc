/* (x - offset) * scale, in the array's own type. With integers every result must be exact. */
#include "codecs/codec.h"

typedef struct settings {
    long double offset, scale;
} settings;

static bool read_number(const codec *self, const json *setting, long double *value)
{
    uint8_t stored[8];
    if (!setting)
        return true;
    if (!number_from_json(self->decoded.chunk.number, setting, stored))
        return false;
    *value = number_load(self->decoded.chunk.number, stored);
    return true;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    number_type type = self->decoded.chunk.number;
    if (!type.kind || self->format != 3)
        return codec_bad_type(self, error);
    own->scale = 1;
    if (!read_number(self, json_get(configuration, "offset"), &own->offset))
        return codec_bad_setting(self, "offset", error);
    if (!read_number(self, json_get(configuration, "scale"), &own->scale) || own->scale == 0)
        return codec_bad_setting(self, "scale", error);
    return codec_encode_fill(self, error);
}

static bool store_integer(number_type type, uint8_t *output, __int128 value)
{
    number_store_bits(type, output, (uint64_t)value);
    return number_load(type, output) == (long double)value;
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    number_type type = self->decoded.chunk.number;
    long double value = number_load(type, input);
    if (type.kind != 'f') {
        __int128 whole = (__int128)value, scale = (__int128)own->scale;
        return whole % scale == 0 &&
               store_integer(type, output, whole / scale + (__int128)own->offset);
    }
    double quotient = number_round(type, (double)value / (double)own->scale);
    number_store(type, output, quotient + (double)own->offset);
    return true;
}

static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    number_type type = self->decoded.chunk.number;
    long double value = number_load(type, input);
    if (type.kind != 'f') {
        __int128 difference = (__int128)value - (__int128)own->offset, product;
        return !__builtin_mul_overflow(difference, (__int128)own->scale, &product) &&
               store_integer(type, output, product);
    }
    double difference = number_round(type, (double)value - (double)own->offset);
    number_store(type, output, difference * (double)own->scale);
    return !number_overflowed(value, type, output) || codec_is_fill(self, input, type.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    size_t size = self->decoded.chunk.number.size;
    return step_map_numbers(self, step, size, size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    size_t size = self->decoded.chunk.number.size;
    return step_map_numbers(self, step, size, size, encode_one, error);
}

const codec_class scale_offset_codec = {"scale_offset",
                                        "offset scale",
                                        CODEC_ARRAY_TO_ARRAY,
                                        sizeof(settings),
                                        configure,
                                        decode,
                                        encode,
                                        NULL};
