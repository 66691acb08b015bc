#include "common/encoding.h"

#include "testing.h"

#include <string.h>

static error_report error;

static void base64_matches_rfc_4648(void **state)
{
    const char *expected[] = {"", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==", "Zm9vYmE=", "Zm9vYmFy"};
    for (size_t size = 0; size < COUNT_OF(expected); size++) {
        byte_buffer text = {0}, bytes = {0};
        byte_view input = {(const uint8_t *)"foobar", size};
        assert_int_equal(base64_encode(input, &text, &error), 0);
        assert_string_equal((char *)text.data, expected[size]);
        assert_int_equal(base64_decode(expected[size], &bytes, &error), 0);
        assert_int_equal(bytes.size, size);
        assert_memory_equal(bytes.data, "foobar", size);
        buffer_free(&text);
        buffer_free(&bytes);
    }
}

static void broken_base64_is_refused(void **state)
{
    const char *texts[] = {"Z", "Zg=", "Z===", "Zg==Zg==", "Z!==", " Zg=", NULL};
    byte_buffer bytes = {0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_int_equal(base64_decode(texts[i], &bytes, &error), -1);
}

static void any_bytes_survive_escaping_as_valid_utf8(void **state)
{
    const uint8_t alphabet[] = {0, 'a', 0x80, 0x8F, 0xA0, 0xBA, 0xBB, 0xC0, 0xC3, 0xED, 0xF4, 0xFF};
    uint64_t seed = 3;
    for (int round = 0; round < 100000; round++) {
        uint8_t data[12];
        byte_view input = {data, random_below(&seed, sizeof data)};
        for (size_t i = 0; i < input.size; i++)
            data[i] = alphabet[random_below(&seed, sizeof alphabet)];
        byte_buffer text = {0}, back = {0};
        assert_int_equal(utf8_escape(input, &text, &error), 0);
        assert_int_equal(utf8_valid_size(buffer_view(&text)), text.size);
        assert_int_equal(utf8_is_plain(input), text.size == input.size);
        assert_int_equal(utf8_unescape(buffer_view(&text), &back, &error), 0);
        assert_int_equal(back.size, input.size);
        assert_memory_equal(back.data, data, input.size);
        buffer_free(&text);
        buffer_free(&back);
    }
}

static void ordinary_text_is_plain(void **state)
{
    const char *text = "température 温度 \U0001F321";
    assert_true(utf8_is_plain((byte_view){(const uint8_t *)text, strlen(text)}));
}

/* Table 3-7 of the Unicode Standard, at the edges of its ranges. */
static void only_well_formed_sequences_are_characters(void **state)
{
    const char *malformed[] = {
        "\x80",     "\xC1\xBF",         "\xE0\x9F\xBF",     "\xED\xA0\x80",
        "\xE2\x82", "\xF0\x8F\xBF\xBF", "\xF4\x90\x80\x80", "\xF8\x88\x80\x80\x80",
        ""};
    const char *texts[] = {"\x7F", "\xC2\x80", "\xED\x9F\xBF", "\xEF\xBF\xBF", "\xF4\x8F\xBF\xBF"};
    const uint32_t characters[] = {0x7F, 0x80, 0xD7FF, 0xFFFF, 0x10FFFF};
    uint32_t character;
    uint8_t bytes[4];
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_int_equal(utf8_decode(view_of_text(malformed[i]), &(uint32_t){0}), 0);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        byte_view text = {(const uint8_t *)texts[i], strlen(texts[i])};
        assert_int_equal(utf8_decode(text, &character), text.size);
        assert_int_equal(character, characters[i]);
        assert_int_equal(utf8_encode(character, bytes), text.size);
        assert_memory_equal(bytes, text.data, text.size);
    }
    assert_int_equal(utf8_encode(0xD800, bytes), 3);
    assert_memory_equal(bytes, "\uFFFD", 3);
}

/* Both values are in the stores of tests/compat/version_1. */
static void the_stored_hash_is_that_of_version_1(void **state)
{
    char name[256];
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = "long"[i % 4];
    assert_int_equal(stored_hash(name, sizeof name), UINT64_C(0x6caefe9f2ffdb2ba));

    uint8_t pair[16] = {0}; /* of which the root's token is made */
    for (unsigned i = 0; i < 8; i++)
        pair[8 + i] = (uint8_t)(stored_hash("", 0) >> 8 * i);
    assert_int_equal(stored_hash(pair, sizeof pair) & INT64_MAX, UINT64_C(0x145e5d84dc1c68f7));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_matches_rfc_4648),
        cmocka_unit_test(broken_base64_is_refused),
        cmocka_unit_test(any_bytes_survive_escaping_as_valid_utf8),
        cmocka_unit_test(ordinary_text_is_plain),
        cmocka_unit_test(only_well_formed_sequences_are_characters),
        cmocka_unit_test(the_stored_hash_is_that_of_version_1),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
