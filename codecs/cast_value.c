/* Converts numbers to another type by value: through a map, else exactly, else by rounding, and
 * then by the rule for what is out of range. Decoding follows the same steps. */
#include "codecs/codec.h"

#include <math.h>
#include <stdlib.h>

enum rounding {
    NEAREST_EVEN,
    TOWARDS_ZERO,
    TOWARDS_POSITIVE,
    TOWARDS_NEGATIVE,
    NEAREST_AWAY
};

enum out_of_range {
    REFUSE,
    CLAMP,
    WRAP
};

enum {
    MOST_PAIRS = 256
};

typedef struct direction {
    number_type from, to;
    size_t pair_count;
    struct pair {
        long double key;
        uint8_t value[8];
    } * pairs;
} direction;

typedef struct settings {
    direction encoding, decoding;
    int rounding, out_of_range;
} settings;

static int read_map(const codec *self, const json *pairs, direction *way, error_report *error)
{
    size_t capacity = 0;
    if (json_count(pairs) > MOST_PAIRS)
        return codec_bad_setting(self, "scalar_map", error);
    if (array_reserve(&way->pairs, &capacity, json_count(pairs), sizeof *way->pairs, error) < 0)
        return -1;
    JSON_EACH (item, pairs) {
        struct pair *pair = &way->pairs[way->pair_count++];
        uint8_t key[8];
        if (json_count(item) != 2 || !number_from_json(way->from, json_first(item), key) ||
            !number_from_json(way->to, json_next(json_first(item)), pair->value))
            return codec_bad_setting(self, "scalar_map", error);
        pair->key = number_load(way->from, key);
    }
    return 0;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    static const char *const roundings[] = {"nearest-even",     "towards-zero", "towards-positive",
                                            "towards-negative", "nearest-away", NULL};
    static const char *const rules[] = {"error", "clamp", "wrap", NULL};
    settings *own = self->settings;
    const json *map = json_get(configuration, "scalar_map");
    number_type from = self->decoded.chunk.number, to;
    if (!from.kind || self->format != 3 ||
        !number_type_parse(extension_name(json_get(configuration, "data_type")), &to))
        return codec_bad_type(self, error);
    to.big_endian = from.big_endian;
    own->encoding = (direction){.from = from, .to = to};
    own->decoding = (direction){.from = to, .to = from};
    if (settings_check(map, "encode decode", "codec", "cast_value", error) < 0 ||
        codec_choice(self, configuration, "rounding", roundings, &own->rounding, error) < 0 ||
        codec_choice(self, configuration, "out_of_range", rules, &own->out_of_range, error) < 0 ||
        read_map(self, json_get(map, "encode"), &own->encoding, error) < 0 ||
        read_map(self, json_get(map, "decode"), &own->decoding, error) < 0 ||
        codec_converts(self, from, to, error) < 0)
        return -1;
    return codec_encode_fill(self, error);
}

static void clear(codec *self)
{
    settings *own = self->settings;
    free(own->encoding.pairs);
    free(own->decoding.pairs);
}

static long double round_whole(long double value, int rounding)
{
    static long double (*const functions[])(long double) = {rintl, truncl, ceill, floorl, roundl};
    return functions[rounding](value);
}

static long double round_to_type(number_type type, long double value, int rounding)
{
    if (type.kind != 'f')
        return round_whole(value, rounding);
    if (value == 0)
        return value;
    int lowest = 1 - ilogbl(number_highest(type)), exponent = ilogbl(value);
    int last_place = (exponent > lowest ? exponent : lowest) - number_precision(type) + 1;
    return ldexpl(round_whole(ldexpl(value, -last_place), rounding), last_place);
}

static bool cast(const settings *own, const direction *way, const uint8_t *input, uint8_t *output)
{
    long double value = number_load(way->from, input);
    for (size_t i = 0; i < way->pair_count; i++) {
        const struct pair *pair = &way->pairs[i];
        if (pair->key == value || (isnan(pair->key) && isnan(value))) {
            memcpy(output, pair->value, way->to.size);
            return true;
        }
    }
    bool is_float = way->to.kind == 'f';
    number_store(way->to, output, value);
    if (!isfinite(value))
        return is_float;
    if (number_load(way->to, output) == value)
        return true;

    value = round_to_type(way->to, value, own->rounding);
    long double lowest = number_lowest(way->to), highest = number_highest(way->to);
    if (value < lowest || value > highest) {
        if (own->out_of_range == REFUSE || (own->out_of_range == WRAP && is_float))
            return false;
        if (own->out_of_range == CLAMP && !is_float)
            value = value < lowest ? lowest : highest;
    }
    number_store(way->to, output, value);
    return true;
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    return cast(own, &own->decoding, input, output);
}

static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    return cast(own, &own->encoding, input, output);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->to.size, self->from.size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->from.size, self->to.size, encode_one, error);
}

const codec_class cast_value_codec = {"cast_value",
                                      "data_type rounding out_of_range scalar_map",
                                      CODEC_ARRAY_TO_ARRAY,
                                      sizeof(settings),
                                      configure,
                                      decode,
                                      encode,
                                      clear};
