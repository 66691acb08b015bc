#include "common/json.h"
#include "common/limits.h"

#include "testing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static error_report error;

static json *parse(const char *text)
{
    json *value;
    if (json_parse(view_of_text(text), &value, &error) < 0)
        fail_msg("%s: %s", text, error.message);
    return value;
}

static void assert_prints(json *value, const char *expected)
{
    byte_buffer text = {0};
    assert_int_equal(json_print(value, &text, &error), 0);
    assert_string_equal((char *)text.data, expected);
    assert_int_equal(json_printed_size(value), strlen(expected));
    buffer_free(&text);
    json_free(value);
}

static void text_survives_a_round_trip(void **state)
{
    const char *texts[] = {
        "[18446744073709551615,-9223372036854775808,1.0,1e3,-0.0,0.10,1E-2]",
        "[NaN,Infinity,-Infinity,null,true,false]",
        "{\"a\":\"x\\u0000y\",\"A\":\"\\ud800!\",\"\\u0000\":\"é\\\\u0000\\\"\"}",
        "123456789012345678901234567890",
        "{\"a\":{},\"b\":[]}",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_prints(parse(texts[i]), texts[i]);
}

static void a_byte_order_mark_and_crlf_change_nothing(void **state)
{
    assert_prints(parse("\xEF\xBB\xBF{\r\n\t\"a\": 1\r\n}\r\n"), "{\"a\":1}");
}

static void the_last_of_repeated_keys_wins(void **state)
{
    assert_prints(parse("{\"a\":1,\"a\":2,\"b\":3,\"b\":4,\"c\":5}"), "{\"a\":2,\"b\":4,\"c\":5}");
}

static void bytes_that_are_not_utf8_become_escapes(void **state)
{
    assert_prints(parse("[\"\xB0\",\"\xFFx\",\"\\ud83d\\ude00\"]"),
                  "[\"\U0010FEB0\",\"\U0010FEFFx\",\"\U0001F600\"]");
}

static void broken_text_is_refused(void **state)
{
    const char *texts[] = {"",     " ",     "{",      "[1,]",       "{1:2}",       "01",    "1.",
                           "-",    "[1] x", "\"abc",  "\"\\",       "\"\\u00zz\"", "[1 2]", "nul",
                           "-NaN", "+1",    "[\x01]", "\"\\\xFF\"", "]",           ".5"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        json *value;
        if (json_parse(view_of_text(texts[i]), &value, &error) == 0)
            fail_msg("accepted %s", texts[i]);
        assert_contains(error.message, "invalid JSON");
    }
    json *value;
    assert_int_equal(json_parse(view_of_text("{\n\"a\": 1,\n\"b\" 2}"), &value, &error), -1);
    assert_contains(error.message, "line 3");
}

static void nesting_stops_at_the_limit_in_both_directions(void **state)
{
    char text[2 * MAX_NESTING + 3] = {0};
    memset(text, '[', MAX_NESTING + 1);
    memset(text + MAX_NESTING + 1, ']', MAX_NESTING + 1);
    json *value;
    assert_int_equal(json_parse(view_of_text(text), &value, &error), -1);
    assert_contains(error.message, "limit of 128");

    text[2 * MAX_NESTING + 1] = '\0';
    assert_prints(parse(text + 1), text + 1);
    json *outer = json_new_array();
    byte_buffer printed = {0};
    assert_int_equal(json_append(outer, parse(text + 1), &error), 0);
    assert_int_equal(json_print(outer, &printed, &error), -1);
    json_free(outer);
}

static void doubles_read_back_exactly(void **state)
{
    uint64_t seed = 7;
    for (int i = 0; i < 20000; i++) {
        uint64_t bits = random_next(&seed);
        double number, back;
        memcpy(&number, &bits, sizeof number);
        json *value = json_new_double(number);
        assert_int_equal(json_to_double(value, &back), isfinite(number) != 0);
        if (isfinite(number))
            assert_memory_equal(&number, &back, sizeof number);
        json_free(value);
    }
    assert_prints(json_new_double(1), "1.0");
    assert_prints(json_new_double(-0.0), "-0.0");
    assert_prints(json_new_double(-99.9), "-99.9");
    assert_prints(json_new_double(-INFINITY), "\"-Infinity\"");
}

static void doubles_are_spelt_as_printf_spells_them(void **state)
{
    uint64_t seed = 3;
    for (int i = 0; i < 60000; i++) {
        double fraction = (double)(random_next(&seed) >> (11 + i % 53));
        double number = i % 2 ? ldexp(fraction, -(int)random_below(&seed, 68))
                              : -fraction / pow(10, (double)random_below(&seed, 20));
        char expected[40];
        for (int digits = 15; digits <= 17; digits++)
            if (snprintf(expected, sizeof expected, "%.*g", digits, number) > 0 &&
                strtod(expected, NULL) == number)
                break;
        if (!strpbrk(expected, ".e"))
            memcpy(expected + strlen(expected), ".0", 3);
        assert_prints(json_new_double(number), expected);
    }
}

static void a_long_list_reads_as_a_short_one_does(void **state)
{
    static const char item[] = "[1,-2.5e3,\"é\",\"\",true,false,null,[],[[NaN]]]";
    byte_buffer text = {0}, compact = {0};
    for (int i = 0; i < 100; i++) {
        assert_int_equal(buffer_printf(&text, &error, "%c\n %s", i ? ',' : '[', item), 0);
        assert_int_equal(buffer_printf(&compact, &error, "%c%s", i ? ',' : '[', item), 0);
    }
    assert_int_equal(buffer_printf(&text, &error, " ]") + buffer_printf(&compact, &error, "]"), 0);
    json *list = NULL, *one = parse(item);
    assert_int_equal(json_parse_within(buffer_view(&text), 1, &list, &error), 0);
    assert_int_equal(json_count(list), 100);
    assert_int_equal(json_depth(list), 4);
    JSON_EACH (member, list) {
        assert_true(json_equal(member, one) && json_equal(one, member));
        assert_int_equal(json_depth(member), 3);
        assert_prints(json_copy(member), item);
    }
    json *holder = json_with(json_new_object(), "a", list), *copy = json_copy(holder);
    assert_prints(json_detach(copy, "a"), (char *)compact.data);

    text.data[text.size - 2] = ',';
    assert_int_equal(json_parse(buffer_view(&text), &list, &error), -1);
    assert_int_equal(json_parse_within(view_of_text("[{},{},{}]"), 4, &list, &error), -1);
    assert_contains(error.message, "limit of 4 values");
    json_free(one);
    json_free(copy);
    json_free(holder);
    buffer_free(&text);
    buffer_free(&compact);
}

static void an_outline_has_the_text_of_each_member(void **state)
{
    json *outline = NULL;
    const char *text = " {\"a\\\"\" : {\"}\":[\"\\\\\"]},\"b\":12, \"c\":\"]\"}";
    assert_int_equal(json_parse_outline(view_of_text(text), &outline, &error), 0);
    assert_prints(outline, "{\"a\\\"\":{\"}\":[\"\\\\\"]},\"b\":12,\"c\":\"]\"}");
    for (size_t size = 0; size < strlen(text); size++)
        assert_int_equal(
            json_parse_outline((byte_view){(const uint8_t *)text, size}, &outline, &error), -1);
}

static void integers_convert_only_when_exact(void **state)
{
    const struct {
        const char *text;
        bool is_signed, is_unsigned;
    } cases[] = {{"9223372036854775807", true, true},
                 {"9223372036854775808", false, true},
                 {"-9223372036854775808", true, false},
                 {"-9223372036854775809", false, false},
                 {"18446744073709551616", false, false},
                 {"2e3", true, true},
                 {"0.5", false, false},
                 {"NaN", false, false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json *value = parse(cases[i].text);
        int64_t as_signed;
        uint64_t as_unsigned;
        assert_int_equal(json_to_int64(value, &as_signed), cases[i].is_signed);
        assert_int_equal(json_to_uint64(value, &as_unsigned), cases[i].is_unsigned);
        json_free(value);
    }
    assert_prints(json_new_int64(INT64_MIN), "-9223372036854775808");
}

static void equality_ignores_order_and_spelling(void **state)
{
    const struct {
        const char *a, *b;
        bool equal;
    } cases[] = {{"{\"a\":1,\"b\":[NaN]}", "{\"b\":[NaN],\"a\":1.0}", true},
                 {"9007199254740993", "9007199254740992", false},
                 {"0.0", "-0.0", false},
                 {"[1,2]", "[2,1]", false},
                 {"{\"a\":1}", "{\"A\":1}", false},
                 {"true", "false", false}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json *a = parse(cases[i].a), *b = parse(cases[i].b);
        assert_int_equal(json_equal(a, b), cases[i].equal);
        json_free(a);
        json_free(b);
    }
}

static void objects_agree_with_a_plain_array_under_random_changes(void **state)
{
    for (uint64_t size = 1; size < 100; size *= 3) {
        uint64_t values[100] = {0}, seed = size;
        size_t count = 0;
        json *object = json_new_object();
        for (uint64_t step = 1; step < 3000; step++) {
            uint64_t at = random_below(&seed, size), found = 0;
            char key[24];
            snprintf(key, sizeof key, "k%d", (int)at);
            json_to_uint64(json_get(object, key), &found);
            assert_int_equal(found, values[at]);
            count -= values[at] != 0;
            values[at] = random_below(&seed, 3) ? step : 0;
            count += values[at] != 0;
            if (values[at])
                assert_int_equal(json_set(object, key, json_new_uint64(step), &error), 0);
            else
                json_free(json_detach(object, key));
            assert_int_equal(json_count(object), count);
        }
        json *copy = json_copy(object);
        assert_true(json_equal(copy, object));
        json_free(copy);
        json_free(object);
    }
}

static void a_printed_leaf_prints_as_its_value_and_keeps_its_depth(void **state)
{
    json *value = parse("{\"a\":[1.0,\"\\u0000\"]}"), *outer = json_new_printed(value);
    assert_int_equal(json_kind_of(outer), JSON_PRINTED);
    assert_null(json_get(outer, "a"));
    assert_prints(json_copy(outer), "{\"a\":[1.0,\"\\u0000\"]}");

    byte_buffer text = {0};
    for (int depth = 3; depth <= MAX_NESTING + 1; depth++) {
        json *inner = outer;
        outer = json_new_array();
        assert_int_equal(json_append(outer, inner, &error), 0);
        assert_int_equal(json_print(outer, &text, &error), depth > MAX_NESTING ? -1 : 0);
    }
    buffer_free(&text);
    json_free(outer);
    json_free(value);
}

static void strings_hold_nul(void **state)
{
    json *string = json_new_bytes((byte_view){(const uint8_t *)"a\0b\0", 4});
    byte_buffer bytes = {0};
    assert_null(json_text(string));
    assert_int_equal(json_bytes(string, &bytes, &error), 0);
    assert_int_equal(bytes.size, 4);
    assert_memory_equal(bytes.data, "a\0b\0", 4);
    buffer_free(&bytes);
    assert_prints(string, "\"a\\u0000b\\u0000\"");
}

static void the_printed_size_is_known_for_any_bytes(void **state)
{
    static const uint8_t awkward[] = {0,    1,    '\n', '"',  '\\', 'a', 0x7F,
                                      0x80, 0xA0, 0xC0, 0xC3, 0xED, 0xFF};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        uint8_t bytes[9] = {0};
        size_t size = random_below(&seed, sizeof bytes);
        for (size_t i = 0; i < size; i++)
            bytes[i] = awkward[random_below(&seed, sizeof awkward)];
        json *object = parse("{\"first\":[[],{}]}"), *back;
        json *string = json_new_bytes((byte_view){bytes, size});
        assert_int_equal(json_set(object, (char *)bytes, string, &error), 0);

        byte_buffer text = {0};
        json *leaf = json_new_printed(object);
        assert_int_equal(json_print(object, &text, &error), 0);
        assert_int_equal(json_printed_size(object), text.size);
        assert_int_equal(json_printed_size(leaf), text.size);
        assert_int_equal(json_parse(buffer_view(&text), &back, &error), 0);
        buffer_free(&text);
        json_free(back);
        json_free(leaf);
        json_free(object);
    }
}

static void a_series_of_additions_gives_null_if_any_value_is_missing(void **state)
{
    json *list = json_with_item(json_with_item(json_new_array(), parse("1")), parse("{}"));
    assert_prints(json_with(parse("{\"a\":0}"), "b", list), "{\"a\":0,\"b\":[1,{}]}");
    assert_null(json_with(json_with(parse("{\"a\":0}"), "b", NULL), "c", parse("[1]")));
    assert_null(json_with_item(json_with_item(parse("[0]"), NULL), parse("[1]")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_survives_a_round_trip),
        cmocka_unit_test(a_byte_order_mark_and_crlf_change_nothing),
        cmocka_unit_test(the_last_of_repeated_keys_wins),
        cmocka_unit_test(bytes_that_are_not_utf8_become_escapes),
        cmocka_unit_test(broken_text_is_refused),
        cmocka_unit_test(nesting_stops_at_the_limit_in_both_directions),
        cmocka_unit_test(doubles_read_back_exactly),
        cmocka_unit_test(doubles_are_spelt_as_printf_spells_them),
        cmocka_unit_test(a_long_list_reads_as_a_short_one_does),
        cmocka_unit_test(an_outline_has_the_text_of_each_member),
        cmocka_unit_test(integers_convert_only_when_exact),
        cmocka_unit_test(equality_ignores_order_and_spelling),
        cmocka_unit_test(objects_agree_with_a_plain_array_under_random_changes),
        cmocka_unit_test(a_printed_leaf_prints_as_its_value_and_keeps_its_depth),
        cmocka_unit_test(strings_hold_nul),
        cmocka_unit_test(a_series_of_additions_gives_null_if_any_value_is_missing),
        cmocka_unit_test(the_printed_size_is_known_for_any_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
