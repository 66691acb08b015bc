/* Text as its position in a list of labels, from 1. Any other number is the empty string. */
#include "codecs/codec.h"
#include "common/encoding.h"
#include "common/map.h"

#include <stdlib.h>

/* A label is kept as an element holds it: UTF-8 if its size is variable, else unpadded UTF-32. */
typedef struct settings {
    byte_buffer *labels;
    size_t count;
    hash_map by_text;
} settings;

static byte_view without_padding(byte_view text)
{
    while (text.size > 0 && load_le32(text.data + text.size - 4) == 0)
        text.size -= 4;
    return text;
}

/* Like NumPy, cuts a label that is longer than an element. */
static int widen(byte_buffer *label, number_type unit, size_t size, error_report *error)
{
    byte_buffer text = *label;
    *label = (byte_buffer){0};
    int status = 0;
    for (size_t at = 0; at < text.size && label->size < size && status == 0;) {
        uint32_t character;
        uint8_t stored[4];
        size_t length = utf8_decode((byte_view){text.data + at, text.size - at}, &character);
        number_store_bits(unit, stored, character);
        status = length > 0 ? buffer_append(label, stored, sizeof stored, error)
                            : error_set(error, ERROR_CORRUPT,
                                        "a label of codec categorize is not Unicode text");
        at += length;
    }
    label->size = without_padding(buffer_view(label)).size;
    buffer_free(&text);
    return status;
}

static int read_labels(codec *self, const json *labels, number_type unit, error_report *error)
{
    settings *own = self->settings;
    const chunk_form *form = &self->decoded.chunk;
    if (json_kind_of(labels) != JSON_ARRAY)
        return codec_bad_setting(self, "labels", error);
    if (!(own->labels = calloc(json_count(labels) + 1, sizeof *own->labels)))
        return error_no_memory(error);
    JSON_EACH (item, labels) {
        byte_buffer *label = &own->labels[own->count++];
        if (json_kind_of(item) != JSON_STRING)
            return codec_bad_setting(self, "labels", error);
        if (json_bytes(item, label, error) < 0 ||
            (!form->is_variable && widen(label, unit, form->element_size, error) < 0) ||
            (label->size > 0 && map_put(&own->by_text, label->data, label->size, label, error) < 0))
            return -1;
    }
    return 0;
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    const chunk_form *form = &self->decoded.chunk;
    const char *dtype = json_text(json_get(configuration, "dtype"));
    const json *astype = json_get(configuration, "astype");
    if (!dtype)
        return codec_bad_setting(self, "dtype", error);
    number_type unit = {'u', 4, dtype[0] == '>'};
    dtype += dtype[0] && strchr("<>|=", dtype[0]);
    bool fits = form->is_variable ? strcmp(dtype, "O") == 0
                                  : dtype[0] == 'U' && form->element_size % 4 == 0 &&
                                        strtoull(dtype + 1, NULL, 10) == form->element_size / 4;
    if (!fits || self->format != 2 || !self->decoded.is_exact ||
        self->decoded.size % form->element_size != 0 ||
        !number_type_parse(astype ? json_text(astype) : "u1", &self->to))
        return codec_bad_type(self, error);
    self->encoded = (codec_form){{.element_size = self->to.size,
                                  .number = self->to,
                                  .fill = {self->encoded_fill, self->to.size}},
                                 self->decoded.size / form->element_size * self->to.size,
                                 true};
    return read_labels(self, json_get(configuration, "labels"), unit, error);
}

static void clear(codec *self)
{
    settings *own = self->settings;
    for (size_t i = 0; i < own->count; i++)
        buffer_free(&own->labels[i]);
    free(own->labels);
    map_free(&own->by_text);
}

static bool decode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    long double code = number_load(self->to, input);
    byte_view label = view_of_text("");
    if (code >= 1 && code <= own->count && own->labels[(size_t)code - 1].size > 0)
        label = buffer_view(&own->labels[(size_t)code - 1]);
    if (self->decoded.chunk.is_variable)
        memcpy(output, &label, sizeof label);
    else
        memset(mempcpy(output, label.data, label.size), 0,
               self->decoded.chunk.element_size - label.size);
    return true;
}

/* numcodecs drops text that is no label in silence. Here only the fill value may be dropped, since
 * it pads the chunks at an array's edge. */
static bool encode_one(const codec *self, const uint8_t *input, uint8_t *output)
{
    const settings *own = self->settings;
    byte_view element = {input, self->decoded.chunk.element_size};
    if (self->decoded.chunk.is_variable)
        memcpy(&element, input, sizeof element);
    byte_view text = self->decoded.chunk.is_variable ? element : without_padding(element);
    const byte_buffer *label = text.size > 0 ? map_get(&own->by_text, text.data, text.size) : NULL;
    long double code = label ? label - own->labels + 1 : 0;
    number_store(self->to, output, code);
    if (label)
        return number_load(self->to, output) == code;
    return text.size == 0 || codec_is_fill(self, element.data, element.size);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->to.size, self->decoded.chunk.element_size, decode_one,
                            error);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    return step_map_numbers(self, step, self->decoded.chunk.element_size, self->to.size, encode_one,
                            error);
}

const codec_class categorize_codec = {"categorize",
                                      "labels dtype astype",
                                      CODEC_ARRAY_TO_ARRAY,
                                      sizeof(settings),
                                      configure,
                                      decode,
                                      encode,
                                      clear};
