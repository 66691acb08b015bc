#include "storage/model/value/value.h"
#include "testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static error_report error;
static const model_space SCALAR;

static json *parsed(const char *text)
{
    json *value;
    assert_int_equal(json_parse(view_of_text(text), &value, &error), 0);
    return value;
}

/* Frees the value. */
static void assert_prints_as(json *value, const char *expected)
{
    byte_buffer text = {0};
    assert_int_equal(json_print(value, &text, &error), 0);
    assert_string_equal(text.data, expected);
    buffer_free(&text);
    json_free(value);
}

/* NULL when the description is refused. */
static model_type *described(const char *text)
{
    model_type *type;
    json *description = parsed(text);
    int status = type_from_json(description, &type, &error);
    json_free(description);
    return status == 0 ? type : NULL;
}

#define RECORD                                                                                     \
    "{\"class\":\"compound\",\"size\":16,\"members\":[[\"a\",0,\">i2\"],[\"b\",8,\"<f8\"]]}"
#define NAMED "{\"class\":\"compound\",\"size\":16,\"members\":[[\"a\",0,\"<u1\"],[\"b\",8,\"S\"]]}"

static void descriptions_read_back_as_written(void **state)
{
    (void)state;
    const char *const texts[] = {
        "\"<f2\"",
        "\">u8\"",
        "\"<x4\"",
        "\"bool\"",
        "\"S utf8\"",
        "\"S12 spacepad\"",
        "\"S8 utf32be nullpad\"",
        "\"object_reference\"",
        RECORD,
        "{\"class\":\"integer\",\"size\":4,\"precision\":12,\"offset\":3,\"order\":\"big\"}",
        "{\"class\":\"enum\",\"base\":\">i2\",\"members\":[[\"z\",-1],[\"a\",300]]}",
        ("{\"class\":\"array\",\"base\":" NAMED ",\"shape\":[2,3]}"),
        "{\"class\":\"opaque\",\"size\":3,\"tag\":\"mine\"}",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        json *description;
        model_type *type = described(texts[i]);
        assert_non_null(type);
        assert_int_equal(type_to_json(type, &description, &error), 0);
        assert_prints_as(description, texts[i]);
        type_release(type);
    }
}

static void malformed_descriptions_are_refused(void **state)
{
    (void)state;
    const char *const texts[] = {
        "7",
        "\"\"",
        "\"<f3\"",
        "\"S7 utf32le\"",
        "\"S99999999999999999999\"",
        "{\"class\":\"compound\",\"size\":4}",
        "{\"class\":\"compound\",\"size\":4,\"members\":[[\"a\",1,\"<i4\"]]}",
        "{\"class\":\"compound\",\"size\":8,\"members\":[[\"a\",0,\"<i4\"],[\"a\",4,\"<i4\"]]}",
        "{\"class\":\"enum\",\"base\":\"<u1\",\"members\":[[\"a\",256]]}",
        "{\"class\":\"enum\",\"base\":\"S\",\"members\":[[\"a\",\"b\"]]}",
        "{\"class\":\"array\",\"base\":\"<i4\",\"shape\":[4294967296,4294967296]}",
        "{\"class\":\"array\",\"base\":\"<i4\",\"shape\":[0]}",
        "{\"class\":\"sequence\"}",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_null(described(texts[i]));
        assert_int_equal(error.kind, ERROR_CORRUPT);
    }
}

static void assert_stored_as(const char *description, const char *text, const char *bytes,
                             size_t size)
{
    model_type *type = described(description);
    json *value = parsed(text);
    value_list list = {0};
    assert_int_equal(value_from_json(type, &SCALAR, value, &list, &error), 0);
    assert_int_equal(list.bytes.size, size);
    assert_memory_equal(list.bytes.data, bytes, size);
    json_free(value);
    assert_int_equal(value_to_json(type, &SCALAR, value_list_elements(&list), &value, NULL, &error),
                     0);
    assert_prints_as(value, text);
    value_list_free(&list);
    type_release(type);
}

static void elements_have_their_documented_bytes(void **state)
{
    (void)state;
    assert_stored_as(RECORD, "{\"a\":-2,\"b\":1.0}", "\xfe\xff\0\0\0\0\0\0\xf0\x3f", 10);
    assert_stored_as(NAMED, "{\"a\":7,\"b\":\"hi\"}", "\7\2\0\0\0hi", 7);
    assert_stored_as(NAMED, "{\"a\":7,\"b\":null}", "\7\1\0\0\0\0", 6);
    assert_stored_as("{\"class\":\"sequence\",\"base\":\">u2\"}", "[1,2]", "\0\1\0\2", 4);
    assert_stored_as("\"S4 spacepad\"", "\"ab\"", "ab  ", 4);
    assert_stored_as("\"<f2\"", "\"-Infinity\"", "\0\xfc", 2);
    assert_stored_as("\">u8\"", "18446744073709551615", "\xff\xff\xff\xff\xff\xff\xff\xff", 8);
}

static void values_that_a_type_would_change_do_not_fit(void **state)
{
    (void)state;
    const char *const pairs[][2] = {
        {"\"<i1\"", "128"},    {"\"<u4\"", "-1"},  {"\"<i4\"", "1.5"},    {"\"<f4\"", "0.1"},
        {"\"S2\"", "\"abc\""}, {"\"<f8\"", "[1]"}, {RECORD, "{\"a\":1}"}, {"\"reference\"", "{}"},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        model_type *type = described(pairs[i][0]);
        json *value = parsed(pairs[i][1]);
        value_list list = {0};
        assert_int_equal(value_from_json(type, &SCALAR, value, &list, &error), -1);
        assert_int_equal(error.kind, ERROR_CORRUPT);
        json_free(value);
        type_release(type);
    }
}

static void json_without_a_hint_gets_the_natural_type(void **state)
{
    (void)state;
    const struct {
        const char *text, *type;
        unsigned rank;
        bool verbatim;
    } cases[] = {
        {"3", "\"<i8\"", 0, false},
        {"[1,18446744073709551615]", "\"<u8\"", 1, false},
        {"[[1,2.5],[\"NaN\",4]]", "\"<f8\"", 2, false},
        {"[]", "\"<f8\"", 1, false},
        {"[true]", "\"bool\"", 1, false},
        {"\"NaN\"", "\"S utf8\"", 0, false},
        {"[[1],[2,3]]", "\"S utf8\"", 0, true},
        {"[1,\"a\"]", "\"S utf8\"", 0, true},
        {"{\"a\":1}", "\"S utf8\"", 0, true},
        {"null", "\"S utf8\"", 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json *value = parsed(cases[i].text), *description;
        model_type *type;
        model_space space;
        value_list list = {0};
        bool verbatim;
        assert_int_equal(value_infer(value, &type, &space, &list, &verbatim, &error), 0);
        assert_int_equal(type_to_json(type, &description, &error), 0);
        assert_prints_as(description, cases[i].type);
        assert_int_equal(space.rank, cases[i].rank);
        assert_int_equal(verbatim, cases[i].verbatim);
        value_list_free(&list);
        type_release(type);
        json_free(value);
    }
}

static void every_half_float_survives_a_double(void **state)
{
    (void)state;
    model_type *half = described("\"<f2\"");
    assert_true(value_to_double(half, "\xff\x7b") == 65504);
    assert_true(value_to_double(half, "\x01\x00") == 0x1p-24);
    for (unsigned bits = 0; bits <= UINT16_MAX; bits++) {
        uint8_t element[2] = {bits & 0xff, bits >> 8}, again[2];
        double number = value_to_double(half, element);
        assert_true(value_from_double(half, number, again));
        assert_true(isnan(number) || memcmp(element, again, 2) == 0);
    }
    type_release(half);
}

static void an_element_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    model_type *type = described(NAMED);
    for (size_t size = 1; size < 7; size++) {
        json *value;
        byte_view element = {(const uint8_t *)"\7\2\0\0\0hi", size};
        assert_int_equal(value_to_json(type, &SCALAR, &element, &value, NULL, &error), -1);
        assert_contains(error.message, "cut short");
    }
    type_release(type);
}

static void a_reference_is_the_same_json_whatever_its_path(void **state)
{
    static const char *const cases[][2] = {
        {"/a/b c~", "/a/b c~"},   {"", ""},
        {"/\"", "/\\\""},         {"/\\", "/\\\\"},
        {"/\n", "/\\n"},          {"/é", "/é"},
        {"/\xFF", "/\U0010FEFF"}, {"/\",\"id\":\"", "/\\\",\\\"id\\\":\\\""},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        value_reference given = {{0xab, (char *)cases[i / 2][0]},
                                 .region = i % 2 ? REGION_ALL : REGION_ABSENT};
        /* With its leading space, this text can only be read by the JSON parser. */
        char *spaced =
            text_format(&error, " {\"path\":\"%s\",\"id\":\"00000000000000ab\"%s}", cases[i / 2][1],
                        i % 2 ? ",\"region\":\"all\",\"rank\":0,\"numbers\":[]" : "");
        byte_buffer stored = {0};
        assert_int_equal(value_append_reference(&given, &stored, &error), 0);
        assert_string_equal(stored.data, spaced + 1);
        for (size_t skipped = 0; skipped < 2; skipped++) {
            value_reference back;
            assert_int_equal(value_read_reference(view_of_text(spaced + skipped), &back, &error),
                             0);
            assert_string_equal(back.target.path, given.target.path);
            assert_int_equal(back.target.token, 0xab);
            assert_int_equal(back.region, given.region);
            value_reference_clear(&back);
        }
        buffer_free(&stored);
        free(spaced);
    }
}

static void a_reference_with_a_malformed_id_is_refused(void **state)
{
    static const char *const texts[] = {"{\"path\":\"/a\",\"id\":\"00000000000000AB\"}",
                                        "{\"path\":\"/a\",\"id\":\"0000000000000ab\"}",
                                        "{\"path\":\"/a\",\"id\":\"00000000000000ab\"]"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        value_reference reference;
        assert_int_equal(value_read_reference(view_of_text(texts[i]), &reference, &error), -1);
        assert_int_equal(error.kind, ERROR_CORRUPT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptions_read_back_as_written),
        cmocka_unit_test(malformed_descriptions_are_refused),
        cmocka_unit_test(elements_have_their_documented_bytes),
        cmocka_unit_test(values_that_a_type_would_change_do_not_fit),
        cmocka_unit_test(json_without_a_hint_gets_the_natural_type),
        cmocka_unit_test(every_half_float_survives_a_double),
        cmocka_unit_test(an_element_that_is_cut_short_is_refused),
        cmocka_unit_test(a_reference_is_the_same_json_whatever_its_path),
        cmocka_unit_test(a_reference_with_a_malformed_id_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
