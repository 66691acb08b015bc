#include "codecs/shuffle.h"
#include "codecs/codec.h"

#include <limits.h>

enum {
    LANES = 16,
    WIDEST = 8
};

typedef uint8_t lanes __attribute__((vector_size(LANES)));

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A perfect shuffle: interleaves the first half of the bytes with the second, which rotates the
 * bits of each byte's position left by one. Sixteen elements are shuffled by four rotations, and
 * unshuffled by log2 of the element size. Every vector unit can interleave. */
ALWAYS_INLINE void interleave(lanes *rows, size_t count)
{
    lanes mixed[WIDEST];
#pragma GCC unroll 4
    for (size_t i = 0; i < count / 2; i++) {
        lanes a = rows[i], b = rows[i + count / 2];
        mixed[2 * i] =
            __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
        mixed[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
                                                   29, 14, 30, 15, 31);
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        rows[i] = mixed[i];
}

/* Gives the number of elements done. */
ALWAYS_INLINE size_t move_vectors(uint8_t *output, const uint8_t *input, size_t count, size_t width,
                                  bool is_shuffle)
{
    size_t done = 0;
    for (; done + LANES <= count; done += LANES) {
        lanes rows[WIDEST];
#pragma GCC unroll 8
        for (size_t i = 0; i < width; i++)
            memcpy(&rows[i], input + (is_shuffle ? done * width + i * LANES : i * count + done),
                   LANES);
#pragma GCC unroll 4
        for (size_t round = is_shuffle ? LANES : width; round > 1; round /= 2)
            interleave(rows, width);
#pragma GCC unroll 8
        for (size_t i = 0; i < width; i++)
            memcpy(output + (is_shuffle ? i * count + done : done * width + i * LANES), &rows[i],
                   LANES);
    }
    return done;
}

ALWAYS_INLINE void move_bytes(uint8_t *output, const uint8_t *input, size_t size, size_t width,
                              bool is_shuffle)
{
    size_t count = size / width;
    size_t done = width == 2   ? move_vectors(output, input, count, 2, is_shuffle)
                  : width == 4 ? move_vectors(output, input, count, 4, is_shuffle)
                  : width == 8 ? move_vectors(output, input, count, 8, is_shuffle)
                               : 0;
    for (size_t byte = 0; byte < width && done < count; byte++) {
        for (size_t i = done; i < count; i++) {
            size_t plain = i * width + byte, grouped = byte * count + i;
            output[is_shuffle ? grouped : plain] = input[is_shuffle ? plain : grouped];
        }
    }
    memcpy(output + count * width, input + count * width, size % width);
}

void shuffle_bytes(uint8_t *output, const uint8_t *input, size_t size, size_t element_size)
{
    move_bytes(output, input, size, element_size, true);
}

void unshuffle_bytes(uint8_t *output, const uint8_t *input, size_t size, size_t element_size)
{
    move_bytes(output, input, size, element_size, false);
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    /* numcodecs assumes 4, and Zarr 3 the type's size. NCZarr writes 0 for the type's size. */
    int stated = self->format == 2 ? 4 : 0;
    if (codec_integer(self, configuration, "elementsize", 0, INT_MAX, &stated, error) < 0)
        return -1;
    size_t *element_size = self->settings;
    *element_size = stated ? (size_t)stated : self->decoded.chunk.element_size;
    self->is_identity = *element_size == 1;
    return 0;
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    uint8_t *output = step_output(step, input.size, error);
    if (output)
        unshuffle_bytes(output, input.data, input.size, *(size_t *)self->settings);
    return output ? 0 : -1;
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    byte_view input = step->data;
    uint8_t *output = step_output(step, input.size, error);
    if (output)
        shuffle_bytes(output, input.data, input.size, *(size_t *)self->settings);
    return output ? 0 : -1;
}

const codec_class shuffle_codec = {"shuffle",      "elementsize", CODEC_BYTES_TO_BYTES,
                                   sizeof(size_t), configure,     decode,
                                   encode,         NULL};
