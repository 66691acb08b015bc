#include "storage/model/options.h"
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
        "compresor=zstd",  "compressor=lz4", "compressor=gzip:10", "compressor=zstd:",
        "threads=0",       "threads=-1",     "threads=4294967297", "cache=1X",
        "cache=99999999T", "sync",           "sync=yes",           "unlimited=",
        "chunks=",
    };
    (void)state;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        model_options options;
        error_report error;
        assert_int_equal(options_parse(words[i], &options, &error), -1);
        assert_contains(error.message, words[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_text_gives_the_documented_defaults),
        cmocka_unit_test(words_are_split_at_any_white_space),
        cmocka_unit_test(a_bad_word_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
