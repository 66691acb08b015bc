/* The working memory of a chunk on its way through a chain. */
#include "codecs/codec.h"
#include "common/float_env.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <zstd.h>

enum {
    WORTH_TAKING_OVER = 4 << 20 /* bytes; a smaller buffer is better left for the next chunk */
};

size_t codec_scratch_size(const codec_scratch *scratch)
{
    size_t values = scratch->contexts ? scratch->contexts->values.capacity : 0;
    return scratch->buffers[0].capacity + scratch->buffers[1].capacity + values;
}

int codec_scratch_keep(codec_scratch *scratch, byte_view bytes, byte_buffer *kept,
                       error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(scratch->buffers) && bytes.size >= WORTH_TAKING_OVER; i++) {
        if (bytes.data == scratch->buffers[i].data) {
            buffer_free(kept);
            *kept = scratch->buffers[i];
            scratch->buffers[i] = (byte_buffer){0};
        }
    }
    kept->size = bytes.data == kept->data ? bytes.size : 0;
    return bytes.data == kept->data ? 0 : buffer_append(kept, bytes.data, bytes.size, error);
}

void codec_scratch_free(codec_scratch *scratch)
{
    struct codec_contexts *contexts = scratch->contexts;
    if (contexts) {
        ZSTD_freeCCtx(contexts->zstd_compressor);
        ZSTD_freeDCtx(contexts->zstd_decompressor);
        libdeflate_free_compressor(contexts->deflater);
        libdeflate_free_decompressor(contexts->inflater);
        buffer_free(&contexts->block);
        buffer_free(&contexts->values);
        codec_scratch_free(&contexts->inner);
        free(contexts);
    }
    buffer_free(&scratch->buffers[0]);
    buffer_free(&scratch->buffers[1]);
    scratch->contexts = NULL;
}

struct codec_contexts *step_contexts(codec_step *step, error_report *error)
{
    if (!step->scratch->contexts)
        step->scratch->contexts = calloc(1, sizeof *step->scratch->contexts);
    if (!step->scratch->contexts)
        error_no_memory(error);
    return step->scratch->contexts;
}

byte_buffer *step_input_buffer(const codec_step *step)
{
    for (size_t i = 0; i < COUNT_OF(step->scratch->buffers); i++) {
        byte_buffer *buffer = &step->scratch->buffers[i];
        if (buffer->data &&
            (uintptr_t)step->data.data - (uintptr_t)buffer->data <= buffer->capacity)
            return buffer;
    }
    return NULL;
}

byte_buffer *step_output_buffer(const codec_step *step)
{
    return &step->scratch->buffers[step_input_buffer(step) == &step->scratch->buffers[0]];
}

uint8_t *step_output(codec_step *step, uint64_t size, error_report *error)
{
    uint8_t *output = step->destination;
    if (!output) {
        byte_buffer *buffer = step_output_buffer(step);
        /* buffer_reserve alone would copy the old content, and double the capacity. */
        if (size > buffer->capacity)
            buffer_free(buffer);
        if (buffer_reserve(buffer, size, error) < 0)
            return NULL;
        output = buffer->data;
    }
    step->data = (byte_view){output, size};
    return output;
}

int codec_damaged(const codec *self, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "is damaged or cut short: it is not valid %s data",
                     self->class->name);
}

int codec_failed(const codec *self, error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "cannot be encoded with %s, at %" PRIu64 " bytes",
                     self->class->name, self->decoded.size);
}

static int refuse_excess(const codec *self, error_report *error)
{
    if (self->decoded.size >= MAX_CHUNK_SIZE)
        return error_set(error, ERROR_CORRUPT, "inflates past the limit of %d GiB for a chunk",
                         (int)(MAX_CHUNK_SIZE >> 30));
    return error_set(error, ERROR_CORRUPT,
                     "is damaged: its %s data inflates past the %" PRIu64 " bytes of a chunk",
                     self->class->name, self->decoded.size);
}

int step_decompress(const codec *self, codec_step *step, uint64_t claimed,
                    decompress_function decompress, error_report *error)
{
    struct codec_contexts *contexts = step_contexts(step, error);
    if (!contexts)
        return -1;
    byte_view input = step->data;
    uint64_t limit = self->decoded.size;
    if (claimed > limit)
        return refuse_excess(self, error);
    /* A damaged header must not cause a huge allocation, so start at an ordinary ratio. */
    uint64_t plausible = input.size * (claimed ? 64 : 8) + 65536;
    uint64_t room = self->decoded.is_exact           ? limit
                    : claimed && claimed < plausible ? claimed
                                                     : plausible;
    for (;; room *= 4) {
        size_t size = room < limit ? room : limit;
        step->data = input;
        uint8_t *output = step_output(step, size, error);
        if (!output)
            return -1;
        decompress_result outcome = decompress(self, contexts, input, output, &size);
        step->data.size = size;
        if (outcome == DECOMPRESS_DONE)
            return 0;
        if (outcome != DECOMPRESS_NEEDS_ROOM)
            return outcome == DECOMPRESS_DAMAGED ? codec_damaged(self, error)
                                                 : error_no_memory(error);
        if (room >= limit)
            return refuse_excess(self, error);
    }
}

int codec_out_of_range(const codec *self, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "holds a value outside the range of its %s codec",
                     self->class->name);
}

int step_map_numbers(const codec *self, codec_step *step, size_t from, size_t to,
                     number_function function, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    byte_view input = step->data;
    size_t count = input.size / from;
    uint8_t *output = step_output(step, count * to, error);
    if (!output)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (!function(self, input.data + i * from, output + i * to))
            return codec_out_of_range(self, error);
    return 0;
}
