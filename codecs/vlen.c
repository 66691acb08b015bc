/* vlen-utf8, vlen-bytes and vlen-array: the number of elements, then the size and bytes of each. */
#include "codecs/codec.h"

static int configure(codec *self, const json *configuration, error_report *error)
{
    (void)configuration;
    const chunk_form *form = &self->decoded.chunk;
    if (!form->is_variable || (self->class == &vlen_array_codec) != (form->item_size > 0))
        return codec_bad_type(self, error);
    self->encoded = (codec_form){.chunk.element_size = 1, .size = MAX_CHUNK_SIZE};
    return 0;
}

/* The elements will point into the input, so move its buffer out of reach of the next codec. */
static int keep_input(codec_step *step, error_report *error)
{
    byte_buffer *buffer = step_input_buffer(step);
    if (!buffer || step->destination)
        return 0;
    struct codec_contexts *contexts = step_contexts(step, error);
    if (!contexts)
        return -1;
    byte_buffer spare = contexts->values;
    contexts->values = *buffer;
    *buffer = spare;
    return 0;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    size_t count = self->decoded.size / sizeof(byte_view), at = 4;
    size_t item_size = self->decoded.chunk.item_size;
    if (input.size / 4 <= count || load_le32(input.data) != count)
        return codec_damaged(self, error);
    if (keep_input(step, error) < 0)
        return -1;
    byte_view *elements = (byte_view *)step_output(step, self->decoded.size, error);
    if (!elements)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (at + 4 > input.size)
            return codec_damaged(self, error);
        elements[i] = (byte_view){input.data + at + 4, load_le32(input.data + at)};
        at += 4 + elements[i].size;
        if (item_size > 0 && elements[i].size % item_size != 0)
            return codec_damaged(self, error);
    }
    return at <= input.size ? 0 : codec_damaged(self, error);
}

static int read_size(const codec *self, const encoded_source *source, uint64_t at, uint32_t *size,
                     error_report *error)
{
    uint8_t stored[4];
    if (at + sizeof stored > source->size)
        return codec_damaged(self, error);
    if (source->read(source->context, at, stored, sizeof stored, error) < 0)
        return -1;
    *size = load_le32(stored);
    return 0;
}

int vlen_pick(const codec *self, const encoded_source *source, byte_view *elements, size_t count,
              byte_buffer *values, error_report *error)
{
    size_t item_size = self->decoded.chunk.item_size;
    uint32_t size = 0;
    if (read_size(self, source, 0, &size, error) < 0 || buffer_reserve(values, 1, error) < 0)
        return -1;
    if (size != self->decoded.size / sizeof(byte_view))
        return codec_damaged(self, error);
    size_t used = 0;
    for (uint64_t i = 0, at = 4; i < count; i++, at += 4 + (uint64_t)size) {
        if (read_size(self, source, at, &size, error) < 0)
            return -1;
        if (elements[i].size == 0)
            continue;
        if (at + 4 + size > source->size || (item_size > 0 && size % item_size != 0))
            return codec_damaged(self, error);
        if (buffer_reserve(values, used + size, error) < 0 ||
            source->read(source->context, at + 4, values->data + used, size, error) < 0)
            return -1;
        used += elements[i].size = size;
    }
    used = 0;
    for (size_t i = 0; i < count; used += elements[i++].size)
        elements[i].data = values->data + used;
    return 0;
}

bool codec_is_vlen(const codec *self)
{
    return self->class->decode == decode;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    const byte_view *elements = (const byte_view *)step->data.data;
    size_t count = self->decoded.size / sizeof(byte_view);
    uint64_t size = 4 + 4 * count;
    for (size_t i = 0; i < count && size <= MAX_CHUNK_SIZE; i++)
        size += elements[i].size;
    if (size > MAX_CHUNK_SIZE)
        return error_set(error, ERROR_UNSUPPORTED, "would be over the limit of %d GiB for a chunk",
                         (int)(MAX_CHUNK_SIZE >> 30));
    uint8_t *output = step_output(step, size, error);
    if (!output)
        return -1;
    store_le32(output, (uint32_t)count);
    output += 4;
    for (size_t i = 0; i < count; i++) {
        store_le32(output, (uint32_t)elements[i].size);
        output += 4;
        if (elements[i].size > 0)
            output = mempcpy(output, elements[i].data, elements[i].size);
    }
    return 0;
}

bool vlen_list_parts(const codec *self, const byte_view *elements, byte_buffer *room, size_t *count)
{
    size_t length = self->decoded.size / sizeof(byte_view), most = 2 * length + 1;
    uint64_t size = 4 + 4 * length;
    if (buffer_reserve(room, most * sizeof(byte_view) + size, ERROR_IGNORED) < 0)
        return false;
    byte_view *parts = (byte_view *)room->data, *last = parts;
    uint8_t *number = (uint8_t *)(parts + most);
    store_le32(number, (uint32_t)length);
    *last = (byte_view){number, 4};
    for (size_t i = 0; i < length && size <= MAX_CHUNK_SIZE; size += elements[i++].size) {
        store_le32(number += 4, (uint32_t)elements[i].size);
        if (i > 0 && elements[i - 1].size > 0)
            *++last = (byte_view){number, 0};
        last->size += 4;
        if (elements[i].size > 0)
            *++last = elements[i];
    }
    *count = (size_t)(last + 1 - parts);
    return size <= MAX_CHUNK_SIZE;
}

const codec_class vlen_utf8_codec = {"vlen-utf8", "",  CODEC_ARRAY_TO_BYTES, 0, configure, decode,
                                     encode,      NULL};
const codec_class vlen_bytes_codec = {"vlen-bytes", "",  CODEC_ARRAY_TO_BYTES, 0, configure, decode,
                                      encode,       NULL};
const codec_class vlen_array_codec = {
    "vlen-array", "dtype", CODEC_ARRAY_TO_BYTES, 0, configure, decode, encode, NULL};
