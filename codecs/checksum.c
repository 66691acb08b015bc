/* Checksums: four little-endian bytes before or after the data. */
#include "codecs/codec.h"
#include "codecs/lookup3.h"

#include <endian.h>
#include <isa-l/crc.h>
#include <libdeflate.h>

enum {
    SUM_SIZE = 4
};

enum location {
    AT_START,
    AT_END
};

typedef struct settings {
    int location, seed;
} settings;

static uint32_t crc32c(byte_view data)
{
    const size_t most = 1 << 30; /* ISA-L counts in int */
    uint32_t sum = UINT32_MAX;
    for (size_t at = 0; at < data.size; at += most)
        sum = crc32_iscsi((uint8_t *)data.data + at,
                          (int)(data.size - at < most ? data.size - at : most), sum);
    return ~sum;
}

/* Modulo 65535, but only zero gives zero, as in HDF5. */
static uint64_t fold(uint64_t sum)
{
    return sum == 0 ? 0 : (sum - 1) % 0xFFFF + 1;
}

static uint32_t fletcher32(byte_view data)
{
    enum {
        WORDS = 256 /* whose weighted sum fits 32 bits, in a loop that compilers vectorize */
    };
    uint64_t low = 0, high = 0;
    size_t at = 0;
    for (; data.size - at >= 2 * WORDS; at += 2 * WORDS) {
        uint16_t words[WORDS];
        uint32_t sum = 0, weighted = 0;
        memcpy(words, data.data + at, sizeof words);
        for (unsigned i = 0; i < WORDS; i++) {
            uint16_t word = be16toh(words[i]);
            sum += word;
            weighted += (uint32_t)word * (uint16_t)(WORDS - i);
        }
        high = fold(high + WORDS * low + weighted);
        low = fold(low + sum);
    }
    for (; at < data.size; at += 2) {
        low += (uint64_t)data.data[at] << 8 | (at + 1 < data.size ? data.data[at + 1] : 0);
        high += low;
    }
    return (uint32_t)(fold(high) << 16 | fold(low));
}

uint32_t checksum_of(const codec_class *class, byte_view data)
{
    return class == &crc32c_codec ? crc32c(data) : fletcher32(data);
}

bool checksum_is_at_end(const codec *self)
{
    return ((const settings *)self->settings)->location == AT_END;
}

static uint32_t checksum(const codec *self, byte_view data)
{
    if (self->class == &jenkins_lookup3_codec)
        return lookup3(data, (uint32_t)((settings *)self->settings)->seed);
    if (self->class == &crc32_codec)
        return libdeflate_crc32(0, data.data, data.size);
    if (self->class == &adler32_codec)
        return libdeflate_adler32(1, data.data, data.size);
    return checksum_of(self->class, data);
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    static const char *const locations[] = {"start", "end", NULL};
    settings *own = self->settings;
    own->location =
        self->class == &crc32_codec || self->class == &adler32_codec ? AT_START : AT_END;
    self->encoded.size += SUM_SIZE;
    self->encoded.chunk.element_size = 1;
    /* numcodecs cannot put any other prefix in JSON. */
    if (json_kind_of(json_get(configuration, "prefix")) > JSON_NULL)
        return codec_bad_setting(self, "prefix", error);
    if (codec_integer(self, configuration, "initval", 0, UINT32_MAX, &own->seed, error) < 0)
        return -1;
    return codec_choice(self, configuration, "location", locations, &own->location, error);
}

static int decode(const codec *self, codec_step *step, error_report *error)
{
    bool is_at_end = checksum_is_at_end(self);
    byte_view input = step->data;
    if (input.size >= SUM_SIZE) {
        step->data = (byte_view){input.data + (is_at_end ? 0 : SUM_SIZE), input.size - SUM_SIZE};
        if (step->scratch->skips_checksums ||
            checksum(self, step->data) == load_le32(input.data + (is_at_end ? step->data.size : 0)))
            return 0;
    }
    return error_set(error, ERROR_CORRUPT, "fails its %s check", self->class->name);
}

static int encode(const codec *self, codec_step *step, error_report *error)
{
    bool is_at_end = checksum_is_at_end(self);
    byte_view input = step->data;
    uint32_t sum = checksum(self, input);
    byte_buffer *buffer = step_input_buffer(step);
    /* A compressor's buffer usually has room after its result, which saves a copy. */
    if (is_at_end && buffer && buffer->data == input.data &&
        input.size + SUM_SIZE <= buffer->capacity) {
        store_le32(buffer->data + input.size, sum);
        step->data.size += SUM_SIZE;
        return 0;
    }
    uint8_t *output = step_output(step, input.size + SUM_SIZE, error);
    if (!output)
        return -1;
    memcpy(output + (is_at_end ? 0 : SUM_SIZE), input.data, input.size);
    store_le32(output + (is_at_end ? input.size : 0), sum);
    return 0;
}

#define CHECKSUM_CODEC(name, keys)                                                                 \
    {                                                                                              \
        name, keys, CODEC_BYTES_TO_BYTES, sizeof(settings), configure, decode, encode, NULL        \
    }

const codec_class crc32c_codec = CHECKSUM_CODEC("crc32c", "location");
const codec_class crc32_codec = CHECKSUM_CODEC("crc32", "location");
const codec_class adler32_codec = CHECKSUM_CODEC("adler32", "location");
const codec_class fletcher32_codec = CHECKSUM_CODEC("fletcher32", "");
const codec_class jenkins_lookup3_codec = CHECKSUM_CODEC("jenkins_lookup3", "initval prefix");
