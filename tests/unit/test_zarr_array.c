#include "storage/zarr/array.h"

#include "testing.h"

#include <stdlib.h>
#include <string.h>

#define V3                                                                                         \
    "'zarr_format':3,'node_type':'array','chunk_key_encoding':{'name':'default'},'shape':[4],"
#define GRID(shape) "'chunk_grid':{'name':'regular','configuration':{'chunk_shape':" shape "}},"
#define BIG "[{'name':'bytes','configuration':{'endian':'big'}}]"
#define SIZED(name, size) "{'name':'" name "','configuration':{'length_bytes':" size "}}"
#define BYTES(literal) literal, sizeof(literal) - 1

static error_report error;

/* Takes the members of a document, written with single quotes. NULL when it is refused. */
static zarr_array *parse(const char *members)
{
    char *text = text_format(&error, "{%s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json *document;
    zarr_array *array;
    assert_int_equal(json_parse((byte_view){(uint8_t *)text, strlen(text)}, &document, &error), 0);
    int status = zarr_array_parse(document, &array, &error);
    json_free(document);
    free(text);
    return status == 0 ? array : NULL;
}

static const struct fill_case {
    int format;
    const char *type, *fill, *codecs, *bytes;
    size_t size;
} fills[] = {
    {3, "'bool'", "true", "['bytes']", BYTES("\1")},
    {3, "'int16'", "-2", BIG, BYTES("\xFF\xFE")},
    {3, "'uint64'", "18446744073709551615", "['bytes']", BYTES("\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF")},
    {3, "'int32'", "7.0", BIG, BYTES("\0\0\0\7")},
    {3, "'float16'", "0.1", BIG, BYTES("\x2E\x66")},
    {3, "'float16'", "6e-8", BIG, BYTES("\0\1")},
    {3, "'float32'", "'NaN'", BIG, BYTES("\x7F\xC0\0\0")},
    {3, "'float32'", "NaN", BIG, BYTES("\x7F\xC0\0\0")},
    {3, "'float32'", "'0xffc00001'", BIG, BYTES("\xFF\xC0\0\1")},
    {3, "'float32'", "-0.0", BIG, BYTES("\x80\0\0\0")},
    {3, "'complex64'", "[1,'-Infinity']", BIG, BYTES("\x3F\x80\0\0\xFF\x80\0\0")},
    {3, "'r16'", "[1,255]", "['bytes']", BYTES("\1\xFF")},
    {3, SIZED("raw_bytes", "3"), "'YWJj'", "['bytes']", BYTES("abc")},
    {3, SIZED("null_terminated_bytes", "3"), "'YQ=='", "['bytes']", BYTES("a\0\0")},
    {3, SIZED("fixed_length_utf32", "8"), "'€'", BIG, BYTES("\0\0\x20\xAC\0\0\0\0")},
    {3, "{'name':'numpy.datetime64','configuration':{'unit':'μs','scale_factor':10}}", "'NaT'", BIG,
     BYTES("\x80\0\0\0\0\0\0\0")},
    {3,
     "{'name':'struct','configuration':{'fields':[{'name':'a','data_type':'int16'},{'name':'b','"
     "data_type':'bool'}]}}",
     "{'b':true,'a':2}", BIG, BYTES("\0\2\1")},
    {3, "{'name':'structured','configuration':{'fields':[['a','int16'],['b','bool']]}}", "'AgAB'",
     BIG, BYTES("\0\2\1")},
    {3, "'string'", "'a\\u0000'", "['vlen-utf8']", BYTES("a\0")},
    {3, "'variable_length_bytes'", "'YQ=='", "['vlen-bytes']", BYTES("a")},
    {3, "'bytes'", "[1,2]", "['vlen-bytes']", BYTES("\1\2")},
    {2, "'>f8'", "'Infinity'", "null", BYTES("\x7F\xF0\0\0\0\0\0\0")},
    {2, "'<i2'", "null", "null", BYTES("\0\0")},
    {2, "'|b1'", "0", "null", BYTES("\0")},
    {2, "'>S1'", "'x'", "null", BYTES("x")},
    {2, "'<U1'", "'é'", "null", BYTES("\xE9\0\0\0")},
    {2, "'<m8[10s]'", "3", "null", BYTES("\3\0\0\0\0\0\0\0")},
    {2, "'|O'", "0", "[{'id':'vlen-utf8'}]", BYTES("")},
    {2, "[['a','>i2',[2]],['','|V1'],['b',[['c','|u1']]]]", "'AAEAAgAD'", "null",
     BYTES("\0\1\0\2\0\3")},
};

static zarr_array *parse_fill_case(const struct fill_case *test)
{
    char *text = text_format(
        &error,
        test->format == 3
            ? V3 GRID("[2]") "'data_type':%s,'fill_value':%s,'codecs':%s"
            : "'zarr_format':2,'shape':[4],'chunks':[2],'dtype':%s,'fill_value':%s,'filters':%s",
        test->type, test->fill, test->codecs);
    zarr_array *array = parse(text);
    if (!array || array->unsupported)
        fail_msg("%s: %s", text, error.message);
    free(text);
    return array;
}

static void every_spelling_of_a_fill_value_gives_its_bytes(void **state)
{
    for (size_t i = 0; i < COUNT_OF(fills); i++) {
        zarr_array *array = parse_fill_case(&fills[i]);
        assert_int_equal(array->fill.size, fills[i].size);
        assert_memory_equal(array->fill.data, fills[i].bytes, fills[i].size);
        zarr_array_free(array);
    }
}

static void a_new_document_reads_back_as_planned(void **state)
{
    const uint64_t shape[] = {9}, chunk[] = {2}, shard[] = {6};
    for (size_t i = 0; i < COUNT_OF(fills) * 4; i++) {
        zarr_array *source = parse_fill_case(&fills[i / 4]), *back;
        zarr_array_plan plan = {
            source->format,
            1,
            shape,
            chunk,
            source->format == 3 && i % 3 ? shard : NULL,
            &source->type,
            buffer_view(&source->fill),
            false,
            {(zarr_compressor)(i % 4), i % 4 ? 3 : 0, "zlib", i % 4 == 3, i % 5 == 0}};
        json *document;
        assert_int_equal(zarr_array_document(&plan, &document, &error), 0);
        assert_int_equal(zarr_array_parse(document, &back, &error), 0);
        assert_null(back->unsupported);
        assert_int_equal(back->type.kind, source->type.kind);
        assert_int_equal(back->type.big_endian, source->type.big_endian);
        assert_int_equal(back->fill.size, source->fill.size);
        if (json_is_text(json_get(document, "fill_value"), "NaN"))
            assert_true(strstr(fills[i / 4].fill, "NaN") || strstr(fills[i / 4].fill, "0xffc0"));
        else
            assert_memory_equal(back->fill.data, source->fill.data, source->fill.size);
        assert_int_equal(back->chunk_shape[0], 2);
        assert_int_equal(back->object_shape[0], plan.shard_shape ? 6 : 2);
        assert_int_equal(back->compression.compressor, plan.compression.compressor);
        assert_int_equal(back->compression.level, plan.compression.level);
        assert_int_equal(back->compression.shuffle, plan.compression.shuffle);
        assert_int_equal(back->compression.checksum, plan.compression.checksum);
        json_free(document);
        zarr_array_free(back);
        zarr_array_free(source);
    }
}

static void an_array_that_cannot_be_decoded_keeps_its_shape_and_says_why(void **state)
{
    const char *cases[][2] = {
        {V3 GRID("[2]") "'data_type':'float8_e4m3fnuz','codecs':['bytes']",
         "data type float8_e4m3fnuz"},
        {V3 GRID("[2]") "'data_type':'int8','codecs':['bytes','snappy']", "codec snappy"},
        {V3 "'chunk_grid':{'name':'rectilinear'},'data_type':'int8'", "rectilinear"},
        {V3 GRID("[2]") "'data_type':'int8','codecs':['bytes'],'mask':{}",
         "\"mask\" must be understood"},
        {V3 GRID("[2]") "'data_type':'int8','storage_transformers':[{'name':'zip'}]", "zip"},
        {V3 GRID("[2]") "'data_type':'int8','fill_value':128", "fill value"},
        {V3 GRID("[0]") "'data_type':'int8','codecs':['bytes']", "chunk_shape"},
        {V3 GRID("[4294967297]") "'data_type':'int8','codecs':['bytes']", "limit of 4 GiB"},
        {V3 GRID("[4611686018427387904]") "'data_type':'int64','codecs':['bytes']",
         "limit of 4 GiB"},
        {"'zarr_format':2,'shape':[4],'dtype':'|O','filters':[{'id':'msgpack2'}]", "msgpack2"},
        {"'zarr_format':2,'shape':[4],'dtype':[['a','|u1'],['a','|u1']]", "repeated field"},
        {"'zarr_format':2,'shape':[4],'dtype':[['a','<u8',[4294967296,4294967296]]]",
         "limit of 4 GiB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zarr_array *array = parse(cases[i][0]);
        assert_non_null(array);
        assert_int_equal(array->shape[0], 4);
        assert_contains(array->unsupported, cases[i][1]);
        zarr_array_free(array);
    }
}

static void a_document_with_no_usable_shape_is_an_error(void **state)
{
    const char *cases[] = {"'zarr_format':3", "'zarr_format':3,'shape':[-1]",
                           "'zarr_format':4,'shape':[1]", "'zarr_format':2,'shape':[1.5]",
                           "'zarr_format':3,'shape':[4294967296,4294967296]"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_null(parse(cases[i]));
}

static void chunk_keys_follow_their_encoding(void **state)
{
    const struct {
        unsigned rank;
        bool has_prefix;
        char separator;
        const char *key;
    } cases[] = {{2, true, '/', "c/10/0"}, {2, true, '.', "c.10.0"}, {2, false, '.', "10.0"},
                 {2, false, '/', "10/0"},  {0, true, '/', "c"},      {0, false, '.', "0"}};
    const char *strays[] = {"",          "c/",       "c/10",
                            "c/010/0",   "c/10/0/0", "c/10/0.tmp",
                            "zarr.json", "c/-10/0",  "c/18446744073709551616/0"};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zarr_array array = {.rank = cases[i].rank,
                            .key_has_prefix = cases[i].has_prefix,
                            .key_separator = cases[i].separator};
        uint64_t position[] = {10, 0}, parsed[] = {10, 0};
        char key[ZARR_CHUNK_KEY_SIZE];
        zarr_chunk_key(&array, position, key);
        assert_string_equal(key, cases[i].key);
        assert_true(zarr_chunk_key_parse(&array, key, parsed));
        assert_memory_equal(parsed, position, sizeof position);
        for (size_t j = 0; j < COUNT_OF(strays); j++)
            assert_false(zarr_chunk_key_parse(&array, strays[j], parsed));
    }
}

static void a_chunk_too_large_for_blosc_gets_gzip_at_the_same_level(void **state)
{
    const struct {
        zarr_type type;
        uint64_t length;
        zarr_compressor expected;
    } cases[] = {
        {{.kind = ZARR_UINT, .size = 1}, INT32_MAX - 64, ZARR_COMPRESS_BLOSC},
        {{.kind = ZARR_UINT, .size = 1}, INT32_MAX - 63, ZARR_COMPRESS_GZIP},
        {{.kind = ZARR_STRING}, (1 << 26) - 3, ZARR_COMPRESS_BLOSC},
        {{.kind = ZARR_STRING}, (1 << 26) - 2, ZARR_COMPRESS_GZIP},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        zarr_array_plan plan = {3,
                                1,
                                &cases[i].length,
                                &cases[i].length,
                                .type = &cases[i].type,
                                .compression = {ZARR_COMPRESS_BLOSC, 7, "zlib", 1, false}};
        json *document;
        zarr_array *array;
        assert_int_equal(zarr_array_document(&plan, &document, &error), 0);
        assert_int_equal(zarr_array_parse(document, &array, &error), 0);
        assert_int_equal(array->compression.compressor, cases[i].expected);
        assert_int_equal(array->compression.level, 7);
        zarr_array_free(array);
        json_free(document);
    }
}

static void a_layout_is_all_but_the_shape_and_the_fill_value(void **state)
{
    const char *known = V3 GRID("[2]") "'data_type':'int16','codecs':['bytes']";
    const struct {
        const char *change; /* of repeated keys the last counts */
        bool is_same;
    } cases[] = {
        {"'shape':[9],'fill_value':3", true},
        {"'codecs':[{'name':'bytes','configuration':{'endian':'little'}}]", true},
        {"'data_type':'uint16'", false},
        {"'codecs':" BIG, false},
        {"'codecs':['bytes','gzip']", false},
        {"'codecs':['bytes','crc32c']", false},
        {"'codecs':['bytes','snappy']", false},
        {"'chunk_key_encoding':{'name':'v2','configuration':{'separator':'/'}}", false},
        {"'chunk_key_encoding':{'name':'default','configuration':{'separator':'.'}}", false},
        {GRID("[3]") "'shape':[4]", false},
        {GRID("[2,1]") "'shape':[4,1]", false},
    };
    zarr_array *first = parse(known);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = text_format(&error, "%s,%s", known, cases[i].change);
        zarr_array *second = parse(text);
        if (zarr_array_same_layout(first, second) != cases[i].is_same)
            fail_msg("%s", cases[i].change);
        zarr_array_free(second);
        free(text);
    }
    zarr_array_free(first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_of_a_fill_value_gives_its_bytes),
        cmocka_unit_test(a_new_document_reads_back_as_planned),
        cmocka_unit_test(an_array_that_cannot_be_decoded_keeps_its_shape_and_says_why),
        cmocka_unit_test(a_document_with_no_usable_shape_is_an_error),
        cmocka_unit_test(chunk_keys_follow_their_encoding),
        cmocka_unit_test(a_chunk_too_large_for_blosc_gets_gzip_at_the_same_level),
        cmocka_unit_test(a_layout_is_all_but_the_shape_and_the_fill_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
