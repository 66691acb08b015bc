/* round((x - offset) * scale), with NumPy's arithmetic: in the input's own type when that is a
 * float, and otherwise in double. */
#include "codecs/codec.h"

#include <math.h>

typedef struct settings {
    double offset, scale;
} settings;

static int configure(codec *self, const json *configuration, error_report *error)
{
    settings *own = self->settings;
    if (!json_to_double(json_get(configuration, "offset"), &own->offset))
        return codec_bad_setting(self, "offset", error);
    if (!json_to_double(json_get(configuration, "scale"), &own->scale) || own->scale == 0)
        return codec_bad_setting(self, "scale", error);
    return codec_filter_types(self, configuration, error);
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    number_type type = self->to;
    double value = (double)number_load(type, input);
    value = number_round(type, value / number_round(type, own->scale));
    number_store(self->from, output, number_round(type, value + number_round(type, own->offset)));
    return true;
}

/* numcodecs lets a value overflow in silence. Here only the fill value may, since it pads the
 * chunks at an array's edge. */
static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    number_type type = self->from;
    double given = (double)number_load(type, input);
    double value = number_round(type, given - number_round(type, own->offset));
    value = rint(number_round(type, value * number_round(type, own->scale)));
    number_store(self->to, output, value);
    bool fits = self->to.kind == 'f' ? !number_overflowed(given, self->to, output)
                                     : number_load(self->to, output) == value;
    return fits || codec_is_fill(self, input, type.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->to.size, self->from.size, decode_one, error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->from.size, self->to.size, encode_one, error);
}

const codec_class fixedscaleoffset_codec = {"fixedscaleoffset",
                                            "offset scale dtype astype",
                                            CODEC_ARRAY_TO_ARRAY,
                                            sizeof(settings),
                                            configure,
                                            decode,
                                            encode,
                                            NULL};
