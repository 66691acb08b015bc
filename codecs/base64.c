#include "codecs/codec.h"
#include "common/encoding.h"

static int configure(codec *self, const json *configuration, error_report *error)
{
    (void)configuration, (void)error;
    self->encoded.size = (self->encoded.size + 2) / 3 * 4;
    self->encoded.chunk.element_size = 1;
    codec_compresses(self);
    return 0;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    struct codec_contexts *contexts = step_contexts(step, error);
    if (!contexts)
        return -1;
    /* Line ends and padding are not part of the text. */
    byte_buffer *text = &contexts->block, *output = step_output_buffer(step);
    if (buffer_reserve(text, step->data.size + 1, error) < 0)
        return -1;
    text->size = output->size = 0;
    for (const uint8_t *at = step->data.data; at < step->data.data + step->data.size; at++)
        if (*at > ' ')
            text->data[text->size++] = *at;
    text->data[text->size] = '\0';
    if (base64_decode((const char *)text->data, output, error) < 0)
        return error->kind == ERROR_NO_MEMORY ? -1 : codec_damaged(self, error);
    step->data = buffer_view(output);
    return 0;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    byte_buffer *output = step_output_buffer(step);
    output->size = 0;
    if (base64_encode(step->data, output, error) < 0)
        return error->kind == ERROR_NO_MEMORY ? -1 : codec_failed(self, error);
    step->data = buffer_view(output);
    return 0;
}

const codec_class base64_codec = {"base64", "",  CODEC_BYTES_TO_BYTES, 0, configure, decode,
                                  encode,   NULL};
