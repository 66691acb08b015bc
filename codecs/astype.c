/* numcodecs' cast to another type, as NumPy casts. */
#include "codecs/codec.h"

#include <math.h>

typedef struct settings {
    bool decodes_to_bool, encodes_to_bool;
} settings;

/* Gives NumPy's letter for a type, or 0, and the numbers that it is made of. */
static int read_type(const char *name, number_type *type)
{
    if (!name || number_type_parse(name, type))
        return name ? type->kind : 0;
    bool big_endian = name[0] == '>';
    name += name[0] && strchr("<>|=", name[0]);
    bool is_wide = strcmp(name, "c16") == 0;
    if (strcmp(name, "b1") == 0 || strcmp(name, "bool") == 0)
        *type = (number_type){'u', 1, false};
    else if (strcmp(name, "c8") == 0 || is_wide)
        *type = (number_type){'f', is_wide ? 8 : 4, big_endian};
    else if (strncmp(name, "M8", 2) == 0 || strncmp(name, "m8", 2) == 0)
        *type = (number_type){'i', 8, big_endian};
    else
        return 0;
    return name[0];
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    const json *decoded = json_get(configuration, "decode_dtype");
    number_type from = self->decoded.chunk.number, to = {0};
    int from_letter =
        json_kind_of(decoded) > JSON_NULL ? read_type(json_text(decoded), &from) : from.kind;
    int to_letter = read_type(json_text(json_get(configuration, "encode_dtype")), &to);
    /* Between two types of time, NumPy would also convert the unit. */
    if (!from_letter || !to_letter || (from_letter == 'c') != (to_letter == 'c') ||
        (strchr("Mm", from_letter) && strchr("Mm", to_letter)))
        return codec_bad_type(self, error);
    *own = (settings){from_letter == 'b', to_letter == 'b'};
    if (self->format == 3)
        from.big_endian = to.big_endian = self->decoded.chunk.number.big_endian;
    if (codec_converts(self, from, to, error) < 0)
        return -1;
    if (own->encodes_to_bool)
        self->encoded.chunk.part_bits = 1;
    return 0;
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    long double value = number_load(self->to, input);
    number_store(self->from, output, own->decodes_to_bool ? value != 0 : value);
    return true;
}

/* numcodecs lets a value overflow in silence. Here only the fill value may, since it pads the
 * chunks at an array's edge. */
static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    long double value = number_load(self->from, input);
    number_store(self->to, output, own->encodes_to_bool ? value != 0 : value);
    bool fits = self->to.kind == 'f' ? !number_overflowed(value, self->to, output)
                                     : number_load(self->to, output) == truncl(value);
    return fits || codec_is_fill(self, input, self->from.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->to.size, self->from.size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->from.size, self->to.size, encode_one, error);
}

const codec_class astype_codec = {"astype",
                                  "encode_dtype decode_dtype",
                                  CODEC_ARRAY_TO_ARRAY,
                                  sizeof(settings),
                                  configure,
                                  decode,
                                  encode,
                                  NULL};
