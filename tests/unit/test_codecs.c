/* Round trips and damage. tests/interop/zarr/test_codecs.py compares the bytes with numcodecs'. */
#include "codecs/shard.h"
#include "codecs/shuffle.h"

#include "testing.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SHARDED(shape, codecs, more)                                                               \
    "{'name':'sharding_indexed','configuration':{'chunk_shape':" shape ",'codecs':" codecs         \
    "," more "}}"
#define PLAIN_INDEX "'index_codecs':['bytes']"
#define CHECKED_INDEX "'index_codecs':['bytes','crc32c']"
#define TRANSPOSE "{'name':'transpose','configuration':{'order':[1,0]}}"
#define BLOSC(name, shuffle)                                                                       \
    "{'name':'blosc','configuration':{'cname':'" name "','clevel':4,'shuffle':'" shuffle "'}}"

enum {
    ROWS = 24,
    COLUMNS = 40,
    COUNT = ROWS * COLUMNS
};

static const char *const byte_codecs[] = {
    "'zstd'",
    "'gzip'",
    "'numcodecs.zlib'",
    "'numcodecs.lz4'",
    "'numcodecs.bz2'",
    "'numcodecs.lzma'",
    "'crc32c'",
    "'numcodecs.crc32'",
    "'numcodecs.adler32'",
    "'numcodecs.fletcher32'",
    "'numcodecs.shuffle','gzip','crc32c'",
    "'crc32c','zstd','gzip'",
    BLOSC("zlib", "shuffle"),
    BLOSC("zlib", "noshuffle"),
    BLOSC("zlib", "bitshuffle"),
    BLOSC("lz4", "shuffle"),
};

static error_report error;
static const uint8_t zeros[8];
static const chunk_form integers = {.rank = 2,
                                    .shape = {ROWS, COLUMNS},
                                    .element_size = 4,
                                    .number = {'i', 4, false},
                                    .fill = {zeros, 4}};
static const chunk_form strings = {.rank = 2,
                                   .shape = {ROWS, COLUMNS},
                                   .element_size = sizeof(byte_view),
                                   .is_variable = true,
                                   .fill = {zeros, 0}};

/* Takes JSON written with single quotes. */
static json *parse(const char *text)
{
    char *copy = strdup(text);
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    json *value;
    assert_int_equal(json_parse((byte_view){(uint8_t *)copy, strlen(copy)}, &value, &error), 0);
    free(copy);
    return value;
}

static codec_chain *try_chain(const chunk_form *form, const char *first, const char *rest)
{
    char text[1024];
    snprintf(text, sizeof text, "[%s%s%s]", first, *rest ? "," : "", rest);
    json *codecs = parse(text);
    codec_chain *chain;
    int status = chain_parse(codecs, form, &chain, &error);
    json_free(codecs);
    return status == 0 ? chain : NULL;
}

static codec_chain *make_chain(const chunk_form *form, const char *first, const char *rest)
{
    codec_chain *chain = try_chain(form, first, rest);
    if (!chain)
        fail_msg("%s %s: %s", first, rest, error.message);
    return chain;
}

static byte_buffer encode(const codec_chain *chain, const void *elements)
{
    codec_scratch scratch = {0};
    byte_view encoded;
    byte_buffer copy = {0};
    assert_int_equal(chain_encode(chain, elements, &encoded, &scratch, &error), 0);
    assert_true(encoded.size <= chain_encoded_limit(chain));
    assert_int_equal(buffer_append(&copy, encoded.data, encoded.size, &error), 0);
    codec_scratch_free(&scratch);
    return copy;
}

/* The first rows are fill, so that shards have absent chunks. */
static const int32_t *some_integers(void)
{
    static int32_t values[COUNT];
    for (int i = COUNT / 2; i < COUNT; i++)
        values[i] = i * 3 - 2000;
    return values;
}

static void assert_integers_return(const char *first, const char *rest)
{
    codec_chain *chain = make_chain(&integers, first, rest);
    byte_buffer encoded = encode(chain, some_integers());
    codec_scratch scratch = {0};
    int32_t decoded[COUNT];
    for (int again = 0; again < 2; again++) {
        memset(decoded, 0xAA, sizeof decoded);
        if (chain_decode(chain, buffer_view(&encoded), decoded, &scratch, &error) < 0)
            fail_msg("%s %s: %s", first, rest, error.message);
        assert_memory_equal(decoded, some_integers(), sizeof decoded);
    }
    codec_scratch_free(&scratch);
    buffer_free(&encoded);
    chain_free(chain);
}

static void numbers_return_through_every_chain(void **state)
{
    const char *firsts[] = {
        "'bytes'",
        TRANSPOSE ",'numcodecs.delta','bytes'",
        "{'name':'scale_offset','configuration':{'offset':7,'scale':-2}},"
        "{'name':'cast_value','configuration':{'data_type':'int16'}}," SHARDED("[6,8]", "['bytes']",
                                                                               PLAIN_INDEX),
        TRANSPOSE
        "," SHARDED("[20,12]", "[" SHARDED("[5,3]", "['bytes','zstd']", CHECKED_INDEX) "]",
                    CHECKED_INDEX ",'index_location':'start'"),
    };
    for (size_t i = 0; i < COUNT_OF(firsts); i++)
        for (size_t j = 0; j <= COUNT_OF(byte_codecs); j++)
            assert_integers_return(firsts[i], j < COUNT_OF(byte_codecs) ? byte_codecs[j] : "");
}

static void strings_return_through_every_chain(void **state)
{
    const char *firsts[] = {
        "'vlen-utf8'",
        TRANSPOSE "," TRANSPOSE "," TRANSPOSE ",'vlen-bytes'",
        TRANSPOSE
        "," SHARDED("[20,12]", "[" SHARDED("[5,3]", "['vlen-utf8','gzip']", CHECKED_INDEX) "]",
                    PLAIN_INDEX),
    };
    static uint8_t text[2 * COUNT];
    static byte_view values[COUNT], decoded[COUNT];
    for (size_t i = COUNT / 2; i < COUNT; i++) {
        text[i] = (uint8_t)i;
        values[i] = (byte_view){text + i, i % 7 == 0 ? i : i % 5};
    }
    codec_scratch scratch = {0};
    for (size_t i = 0; i < COUNT_OF(firsts) * COUNT_OF(byte_codecs); i++) {
        codec_chain *chain =
            make_chain(&strings, firsts[i % COUNT_OF(firsts)], byte_codecs[i / COUNT_OF(firsts)]);
        byte_buffer encoded = encode(chain, values);
        assert_int_equal(chain_decode(chain, buffer_view(&encoded), decoded, &scratch, &error), 0);
        for (size_t at = 0; at < COUNT; at++) {
            assert_int_equal(decoded[at].size, values[at].size);
            assert_memory_equal(decoded[at].data, values[at].data, values[at].size);
        }
        buffer_free(&encoded);
        chain_free(chain);
    }
    codec_scratch_free(&scratch);
}

static void a_chunk_cut_short_is_corrupt(void **state)
{
    codec_scratch scratch = {0};
    int32_t decoded[COUNT];
    for (size_t i = 0; i < COUNT_OF(byte_codecs); i++) {
        codec_chain *chain = make_chain(&integers, "'bytes'", byte_codecs[i]);
        byte_buffer encoded = encode(chain, some_integers());
        for (size_t size = 0; size < encoded.size; size += 1 + size / 8) {
            assert_int_equal(
                chain_decode(chain, (byte_view){encoded.data, size}, decoded, &scratch, &error),
                -1);
            assert_int_equal(error.kind, ERROR_CORRUPT);
        }
        buffer_free(&encoded);
        chain_free(chain);
    }
    codec_scratch_free(&scratch);
}

static void a_chunk_of_another_size_is_corrupt(void **state)
{
    chunk_form half = integers;
    half.shape[0] /= 2;
    codec_scratch scratch = {0};
    int32_t decoded[COUNT];
    for (size_t i = 0; i < COUNT_OF(byte_codecs); i++) {
        codec_chain *chains[] = {make_chain(&integers, "'bytes'", byte_codecs[i]),
                                 make_chain(&half, "'bytes'", byte_codecs[i])};
        for (int writer = 0; writer < 2; writer++) {
            byte_buffer encoded = encode(chains[writer], some_integers());
            decoded[COUNT / 2] = 12345;
            assert_int_equal(
                chain_decode(chains[!writer], buffer_view(&encoded), decoded, &scratch, &error),
                -1);
            assert_int_equal(error.kind, ERROR_CORRUPT);
            assert_true(writer == 1 || decoded[COUNT / 2] == 12345);
            buffer_free(&encoded);
        }
        chain_free(chains[0]);
        chain_free(chains[1]);
    }
    codec_scratch_free(&scratch);
}

static void crc32c_matches_rfc_3720(void **state)
{
    chunk_form form = {
        .rank = 1, .shape = {32}, .element_size = 1, .number = {'u', 1, false}, .fill = {zeros, 1}};
    uint8_t data[32] = {0};
    codec_chain *chain = make_chain(&form, "'bytes'", "'crc32c'");
    byte_buffer encoded = encode(chain, data);
    assert_memory_equal(encoded.data + 32, "\xAA\x36\x91\x8A", 4);

    codec_scratch scratch = {0};
    encoded.data[5] ^= 1;
    assert_int_equal(chain_decode(chain, buffer_view(&encoded), data, &scratch, &error), -1);
    assert_string_equal(error.message, "fails its crc32c check");
    buffer_free(&encoded);
    chain_free(chain);
}

static void vector_shuffles_match_the_definition(void **state)
{
    uint8_t plain[700], grouped[700], back[700];
    uint64_t seed = 5;
    for (size_t i = 0; i < sizeof plain; i++)
        plain[i] = (uint8_t)random_next(&seed);
    for (size_t width = 1; width <= 17; width++) {
        for (size_t size = 0; size <= sizeof plain; size += 7) {
            shuffle_bytes(grouped, plain, size, width);
            size_t count = size / width;
            for (size_t i = 0; i < size; i++)
                assert_int_equal(grouped[i < count * width ? i % width * count + i / width : i],
                                 plain[i]);
            unshuffle_bytes(back, grouped, size, width);
            assert_memory_equal(back, plain, size);
        }
    }
}

static void a_shard_index_may_not_point_outside_the_data(void **state)
{
    json *configuration = parse("{'chunk_shape':[12,40],'codecs':['bytes']," PLAIN_INDEX "}");
    shard_layout layout;
    chunk_form inner;
    codec_chain *chain;
    assert_int_equal(shard_parse(configuration, &integers, &layout, &inner, &chain, &error), 0);
    const struct {
        uint64_t offset, size;
        int status;
    } cases[] = {
        {0, 100, 0},  {99, 1, 0},          {UINT64_MAX, UINT64_MAX, 0}, {0, 101, -1},
        {100, 1, -1}, {UINT64_MAX, 1, -1}, {2, UINT64_MAX, -1},         {UINT64_MAX - 1, 4, -1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t index[] = {0, htole64(1), htole64(cases[i].offset), htole64(cases[i].size)};
        shard_entry entries[2];
        assert_int_equal(shard_decode_index(&layout, (byte_view){(uint8_t *)index, sizeof index},
                                            100 + sizeof index, entries, &error),
                         cases[i].status);
    }
    assert_contains(error.message, "inner chunk 1 outside");
    chain_free(chain);
    chain_free(layout.index_chain);
    json_free(configuration);
}

static void a_bad_chain_is_refused_with_its_cause(void **state)
{
    const char *cases[][2] = {
        {"'bytes','numcodecs.zfpy'", "codec zfpy is not supported"},
        {"'zstd','bytes'", "out of order"},
        {"'bytes','bytes'", "out of order"},
        {"", "no codec turns"},
        {"'vlen-utf8'", "for this data type"},
        {"{'name':'transpose','configuration':{'order':[0,0]}},'bytes'", "\"order\""},
        {"'bytes',{'name':'gzip','configuration':{'level':99}}", "\"level\""},
        {"{'name':'scale_offset','configuration':{'gain':2}},'bytes'", "\"gain\""},
        {SHARDED("[5,8]", "['bytes']", PLAIN_INDEX), "\"chunk_shape\""},
        {SHARDED("[6,8]", "['bytes']", "'index_codecs':['bytes','gzip']"), "\"index_codecs\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(try_chain(&integers, cases[i][0], ""));
        assert_contains(error.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_return_through_every_chain),
        cmocka_unit_test(strings_return_through_every_chain),
        cmocka_unit_test(a_chunk_cut_short_is_corrupt),
        cmocka_unit_test(a_chunk_of_another_size_is_corrupt),
        cmocka_unit_test(crc32c_matches_rfc_3720),
        cmocka_unit_test(vector_shuffles_match_the_definition),
        cmocka_unit_test(a_shard_index_may_not_point_outside_the_data),
        cmocka_unit_test(a_bad_chain_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
