/* Reframing of damaged bytes. The sanitizers see what it must not touch. */
#include "codecs/filters.h"

#include "testing.h"

enum {
    ELEMENTS = 1003, /* so that bitshuffle leaves three as they are */
    SIZE = 2 * ELEMENTS,
    BLOCK = 512,
    HEADER = 12,
};

static void append(byte_buffer *bytes, const void *data, size_t size)
{
    assert_int_equal(buffer_append(bytes, data, size, ERROR_IGNORED), 0);
}

static void append_be32(byte_buffer *bytes, uint32_t value)
{
    append(bytes, (uint8_t[]){value >> 24, value >> 16, value >> 8, value}, 4);
}

/* An LZ4 block of over 280 zeros: a literal, a match of it, and the five literals that end one. */
static void append_stream(byte_buffer *bytes, size_t size)
{
    const uint8_t stream[12] = {0x1F, 0, 1, 0, 255, (uint8_t)(size - 280), 0x50};
    append_be32(bytes, sizeof stream);
    append(bytes, stream, sizeof stream);
}

/* Zeros stay zeros under any shuffle. */
static byte_buffer blocks_of_zeros(size_t plain)
{
    static const char zeros[BLOCK];
    byte_buffer bytes = {0};
    append_be32(&bytes, 0);
    append_be32(&bytes, SIZE);
    append_be32(&bytes, BLOCK);
    for (size_t left = SIZE - plain, size; left > 0; left -= size) {
        size = left < BLOCK ? left : BLOCK;
        append_stream(&bytes, size);
    }
    append(&bytes, zeros, plain);
    return bytes;
}

static codec_chain *blosc_chain(void)
{
    json *codecs;
    codec_chain *chain;
    chunk_form form = {.rank = 1, .shape = {ELEMENTS}, .element_size = 2};
    assert_int_equal(json_parse(view_of_text("[\"bytes\", \"blosc\"]"), &codecs, ERROR_IGNORED), 0);
    assert_int_equal(chain_parse(codecs, &form, &chain, ERROR_IGNORED), 0);
    json_free(codecs);
    return chain;
}

/* In a block of just its size. Gives a true copy for the round 0. */
static byte_buffer damaged_copy(byte_view bytes, unsigned round, uint64_t *seed)
{
    size_t size = round % 5 == 1 ? 1 + random_below(seed, bytes.size) : bytes.size;
    byte_buffer copy = {memcpy(malloc(size), bytes.data, size), size, size};
    if (round > 0)
        copy.data[random_below(seed, size)] ^= (uint8_t)(1U << random_below(seed, 8));
    return copy;
}

static void check_damage(filter_compressor compressor, size_t plain)
{
    filter_pipeline pipeline = {.chunk_size = SIZE, .element_size = 2, .compressor = compressor};
    codec_chain *chain = blosc_chain();
    byte_buffer filtered = blocks_of_zeros(plain), sound;
    uint64_t seed = 1;
    unsigned refused = 0, rounds = 5000;
    assert_true(filters_to_stored(&pipeline, chain, buffer_view(&filtered), &sound));
    for (unsigned round = 0; round < rounds; round++) {
        byte_buffer given = damaged_copy(buffer_view(&filtered), round, &seed), stored;
        byte_view back;
        /* The streams that are taken come back as they were. */
        if (filters_to_stored(&pipeline, chain, buffer_view(&given), &stored)) {
            assert_true(filters_from_stored(&pipeline, chain, &stored, &back));
            assert_int_equal(back.size, given.size);
            assert_memory_equal(back.data + HEADER, given.data + HEADER, back.size - HEADER);
        } else {
            assert_int_not_equal(round, 0);
            refused++;
        }
        buffer_free(&given);
        buffer_free(&stored);

        stored = damaged_copy(buffer_view(&sound), round, &seed);
        if (filters_from_stored(&pipeline, chain, &stored, &back))
            assert_true(back.data + back.size <= stored.data + stored.size);
        buffer_free(&stored);
    }
    assert_in_range(refused, rounds / 5, rounds - 1);
    buffer_free(&sound);
    buffer_free(&filtered);
    chain_free(chain);
}

static void damaged_blocks_are_refused_or_kept_as_they_are(void **state)
{
    check_damage(FILTERS_LZ4, 0);
    check_damage(FILTERS_BITSHUFFLE_LZ4, SIZE % 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_blocks_are_refused_or_kept_as_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
