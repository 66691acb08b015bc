#include "storage/model/options/options.h"
#include "testing.h"

static void no_text_gives_the_documented_defaults(void **state)
{
    model_options options;
    error_report error;
    (void)state;
    assert_int_equal(options_parse(NULL, &options, &error), 0);
    assert_int_equal(options.cache, 256 << 20);
    assert_int_equal(options.connections, 64);
    assert_int_equal(options.chunks, CHUNKS_AUTO);
    assert_true(options.consolidated && options.mark);
    assert_false(options.sync || options.anonymous || options.has_compression);
}

static void words_are_split_at_any_white_space(void **state)
{
    model_options options;
    error_report error;
    (void)state;
    const char *text = " compressor=zstd:7\tthreads=3  cache=2G unlimited=time,step sync=on\r\n";
    assert_int_equal(options_parse(text, &options, &error), 0);
    assert_int_equal(options.compression.compressor, ZARR_COMPRESS_ZSTD);
    assert_int_equal(options.compression.level, 7);
    assert_int_equal(options.threads, 3);
    assert_int_equal(options.cache, UINT64_C(2) << 30);
    assert_string_equal(options.unlimited, "time,step");
    assert_true(options.sync);
}

static void a_bad_word_is_named(void **state)
{
    static const char *const words[] = {
        "compresor=zstd",
        "compressor=lz4",
        "compressor=gzip:10",
        "compressor=zstd:",
        "threads=0",
        "threads=-1",
        "threads=4294967297",
        "cache=1X",
        "cache=99999999T",
        "sync",
        "sync=yes",
        "unlimited=",
        "chunks=",
        "format=1",
        "format=2 chunks=shard",
        "allow=",
        "allow=/a,,b",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        model_options options;
        error_report error;
        assert_int_equal(options_parse(words[i], &options, &error), -1);
        assert_contains(error.message, words[i]);
    }
}

static void each_option_is_seen_as_given_and_as_differing(void **state)
{
    static const char *const words[] = {
        "create=suffix",    "compressor=none", "chunks=exact",      "unlimited=t",
        "threads=2",        "connections=2",   "cache=1",           "sync=on",
        "consolidated=off", "mark=off",        "forbidden=missing", "anonymous=on",
        "container=zip",    "format=2",        "allow=/a,b",        "profile=on"};
    model_options usual, options;
    error_report error;
    assert_int_equal(options_parse("cache=262144K", &usual, &error), 0);
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        assert_int_equal(options_parse(words[i], &options, &error), 0);
        assert_int_equal(options_differing(&usual, &options), options.given);
        const char *key = options_first_key(options.given);
        assert_int_equal(strlen(key), strcspn(words[i], "="));
        assert_memory_equal(key, words[i], strlen(key));
    }
}

static void options_are_compared_by_value(void **state)
{
    model_options a, b;
    error_report error;
    assert_int_equal(options_parse("compressor=zstd unlimited=time unlimited=t", &a, &error), 0);
    assert_int_equal(options_parse("unlimited=t mark=on compressor=zstd:3", &b, &error), 0);
    assert_null(options_first_key(options_differing(&a, &b)));
    assert_int_equal(options_parse("sync=on unlimited=t compressor=zstd:4", &b, &error), 0);
    assert_string_equal(options_first_key(options_differing(&a, &b)), "compressor");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_text_gives_the_documented_defaults),
        cmocka_unit_test(words_are_split_at_any_white_space),
        cmocka_unit_test(a_bad_word_is_named),
        cmocka_unit_test(each_option_is_seen_as_given_and_as_differing),
        cmocka_unit_test(options_are_compared_by_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
