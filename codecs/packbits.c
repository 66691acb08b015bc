/* Two codecs of one name, which keep some bits of each number and leave no gaps between them.
 *
 * numcodecs' takes booleans. It fills each byte from its highest bit, after a byte that counts the
 * unused bits. Zarr 3's takes any number, and fills each byte from its lowest bit. */
#include "codecs/codec.h"

enum padding {
    NOT_COUNTED,
    IN_FIRST_BYTE,
    IN_LAST_BYTE
};

typedef struct settings {
    number_type part;
    int part_bits, first_bit, last_bit, padding;
    unsigned flip; /* turns a bit's number in a byte into its place */
    uint8_t unused_bits;
} settings;

static int measure(codec *self, error_report *error)
{
    settings *own = self->settings;
    if (!self->decoded.is_exact)
        return codec_bad_type(self, error);
    uint64_t bits =
        self->decoded.size / own->part.size * (uint64_t)(own->last_bit - own->first_bit + 1);
    uint64_t size = (bits + 7) / 8 + (own->padding != NOT_COUNTED);
    own->unused_bits = (8 - bits % 8) % 8;
    self->encoded = (codec_form){
        {.rank = 1, .shape = {size}, .element_size = 1, .fill = {(const uint8_t *)"", 1}},
        size,
        true};
    return 0;
}

static int configure_booleans(codec *self, const json *configuration, error_report *error)
{
    (void)configuration;
    *(settings *)self->settings =
        (settings){.part = {'u', 1, false}, .part_bits = 8, .padding = IN_FIRST_BYTE, .flip = 7};
    return self->decoded.chunk.element_size == 1 ? measure(self, error)
                                                 : codec_bad_type(self, error);
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    static const char *const paddings[] = {"none", "first_byte", "last_byte", NULL};
    settings *own = self->settings;
    own->part = self->decoded.chunk.part;
    own->part_bits = self->decoded.chunk.part_bits;
    own->last_bit = own->part_bits - 1;
    if (!own->part.kind)
        return codec_bad_type(self, error);
    if (codec_choice(self, configuration, "padding_encoding", paddings, &own->padding, error) < 0 ||
        codec_integer(self, configuration, "last_bit", 0, own->last_bit, &own->last_bit, error) <
            0 ||
        codec_integer(self, configuration, "first_bit", 0, own->last_bit, &own->first_bit, error) <
            0)
        return -1;
    return measure(self, error);
}

/* Extends a number from its last kept bit to the width of its type. */
static uint64_t extended(const settings *own, uint64_t bits)
{
    int spare = 63 - own->last_bit;
    bits = own->part.kind == 'i' ? (uint64_t)((int64_t)(bits << spare) >> spare)
                                 : bits << spare >> spare;
    return bits & UINT64_MAX >> (64 - own->part_bits);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    const uint8_t *input = step->data.data;
    size_t count_at = own->padding == IN_LAST_BYTE ? step->data.size - 1 : 0;
    if (own->padding != NOT_COUNTED && input[count_at] != own->unused_bits)
        return codec_damaged(self, error);
    uint8_t *output = step_output(step, self->decoded.size, error);
    if (!output)
        return -1;
    uint64_t place = own->padding == IN_FIRST_BYTE ? 8 : 0;
    for (size_t at = 0; at < self->decoded.size; at += own->part.size) {
        uint64_t bits = 0;
        for (int bit = own->first_bit; bit <= own->last_bit; bit++, place++)
            bits |= (uint64_t)(input[place / 8] >> (place % 8 ^ own->flip) & 1) << bit;
        number_store_bits(own->part, output + at, extended(own, bits));
    }
    return 0;
}

/* Low bits are dropped, as the settings ask, but only the fill value may lose high ones. */
static int encode(const codec *self, codec_step *step, error_report *error)
{
    const settings *own = self->settings;
    const uint8_t *input = step->data.data;
    size_t element_size = self->decoded.chunk.element_size;
    uint8_t *output = step_output(step, self->encoded.size, error);
    if (!output)
        return -1;
    memset(output, 0, self->encoded.size);
    if (own->padding != NOT_COUNTED)
        output[own->padding == IN_LAST_BYTE ? self->encoded.size - 1 : 0] = own->unused_bits;
    uint64_t place = own->padding == IN_FIRST_BYTE ? 8 : 0;
    for (size_t at = 0; at < self->decoded.size; at += own->part.size) {
        uint64_t bits = number_load_bits(own->part, input + at);
        if ((extended(own, bits) ^ bits) << (64 - own->part_bits) != 0 &&
            !codec_is_fill(self, input + at - at % element_size, element_size))
            return codec_out_of_range(self, error);
        for (int bit = own->first_bit; bit <= own->last_bit; bit++, place++)
            output[place / 8] |= (bits >> bit & 1) << (place % 8 ^ own->flip);
    }
    return 0;
}

const codec_class numcodecs_packbits_codec = {
    "packbits", "",  CODEC_ARRAY_TO_ARRAY, sizeof(settings), configure_booleans, decode,
    encode,     NULL};
const codec_class packbits_codec = {"packbits",
                                    "padding_encoding first_bit last_bit",
                                    CODEC_ARRAY_TO_BYTES,
                                    sizeof(settings),
                                    configure,
                                    decode,
                                    encode,
                                    NULL};
