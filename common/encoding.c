/* OpenSSL does base64 and UTF-8. */
#include "common/encoding.h"

#include <limits.h>
#include <locale.h>
#include <openssl/asn1.h>
#include <openssl/evp.h>
#include <string.h>
#include <strings.h>

int base64_encode(byte_view bytes, byte_buffer *text, error_report *error)
{
    if (bytes.size > INT_MAX / 2)
        return error_set(error, ERROR_UNSUPPORTED, "a value is too large for base64");
    if (buffer_reserve(text, text->size + (bytes.size + 2) / 3 * 4, error) < 0)
        return -1;
    text->size += (size_t)EVP_EncodeBlock(text->data + text->size, bytes.data, (int)bytes.size);
    return 0;
}

int base64_decode(const char *text, byte_buffer *bytes, error_report *error)
{
    if (!text)
        return error_set(error, ERROR_CORRUPT, "a value is not base64");
    size_t length = strlen(text);
    size_t digits =
        strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/");
    size_t padding = strspn(text + digits, "=");
    /* OpenSSL takes padding anywhere, and counts it as data. */
    if (length > INT_MAX || length % 4 != 0 || padding > 2 || digits + padding != length)
        return error_set(error, ERROR_CORRUPT, "a value is not base64");
    if (buffer_reserve(bytes, bytes->size + length / 4 * 3, error) < 0)
        return -1;
    if (EVP_DecodeBlock(bytes->data + bytes->size, (const uint8_t *)text, (int)length) < 0)
        return error_set(error, ERROR_CORRUPT, "a value is not base64");
    bytes->size += length / 4 * 3 - padding;
    bytes->data[bytes->size] = '\0';
    return 0;
}

/* Some versions of OpenSSL accept surrogates, and values past the end of Unicode. */
static bool is_character(unsigned long value)
{
    return value <= 0x10FFFF && (value < 0xD800 || value > 0xDFFF);
}

size_t utf8_decode(byte_view bytes, uint32_t *character)
{
    unsigned long value = 0;
    int size = UTF8_getc(bytes.data, bytes.size < 4 ? (int)bytes.size : 4, &value);
    *character = (uint32_t)value;
    return size > 0 && is_character(value) ? (size_t)size : 0;
}

size_t utf8_encode(uint32_t character, uint8_t bytes[4])
{
    return (size_t)UTF8_putc(bytes, 4, is_character(character) ? character : 0xFFFD);
}

static size_t skip_ascii(byte_view bytes, size_t at)
{
    for (uint64_t word; bytes.size - at >= sizeof word; at += sizeof word) {
        memcpy(&word, bytes.data + at, sizeof word);
        if (word & UINT64_C(0x8080808080808080))
            break;
    }
    while (at < bytes.size && bytes.data[at] < 0x80)
        at++;
    return at;
}

static bool is_escape(const uint8_t *at, size_t size)
{
    return size >= UTF8_ESCAPE_SIZE && at[0] == 0xF4 && at[1] == 0x8F && (at[2] & 0xFE) == 0xBA &&
           (at[3] & 0xC0) == 0x80;
}

static size_t skip_characters(byte_view bytes, size_t at, bool stop_at_escape)
{
    while ((at = skip_ascii(bytes, at)) < bytes.size) {
        size_t size = utf8_decode((byte_view){bytes.data + at, bytes.size - at}, &(uint32_t){0});
        if (size == 0 || (stop_at_escape && is_escape(bytes.data + at, size)))
            break;
        at += size;
    }
    return at;
}

size_t utf8_valid_size(byte_view bytes)
{
    return skip_characters(bytes, 0, false);
}

bool utf8_is_plain(byte_view bytes)
{
    return skip_characters(bytes, 0, true) == bytes.size;
}

void utf8_escape_byte(uint8_t byte, uint8_t escape[UTF8_ESCAPE_SIZE])
{
    escape[0] = 0xF4;
    escape[1] = 0x8F;
    escape[2] = 0xB8 | byte >> 6;
    escape[3] = 0x80 | (byte & 0x3F);
}

/* Text that already holds an escape character has that character's own bytes escaped. */
int utf8_escape(byte_view bytes, byte_buffer *text, error_report *error)
{
    if (bytes.size == 0)
        return buffer_append(text, "", 0, error);
    for (size_t at = 0; at < bytes.size;) {
        size_t end = skip_characters(bytes, at, true);
        if (buffer_append(text, bytes.data + at, end - at, error) < 0)
            return -1;
        if (end == bytes.size)
            break;
        uint8_t escape[UTF8_ESCAPE_SIZE];
        utf8_escape_byte(bytes.data[end], escape);
        if (buffer_append(text, escape, sizeof escape, error) < 0)
            return -1;
        at = end + 1;
    }
    return 0;
}

int utf8_unescape(byte_view text, byte_buffer *bytes, error_report *error)
{
    if (buffer_reserve(bytes, bytes->size + text.size, error) < 0)
        return -1;
    uint8_t *output = bytes->data + bytes->size;
    for (size_t at = 0; at < text.size; at++) {
        const uint8_t *next = text.data + at;
        if (is_escape(next, text.size - at)) {
            *output++ = (uint8_t)(next[2] << 6 | (next[3] & 0x3F));
            at += UTF8_ESCAPE_SIZE - 1;
        } else {
            *output++ = *next;
        }
    }
    *output = '\0';
    bytes->size = (size_t)(output - bytes->data);
    return 0;
}

int ascii_ncasecmp(const char *a, const char *b, size_t most)
{
    /* The C library hands out its built-in C locale without allocating. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    int order = strncasecmp_l(a, b, most, plain);
    freelocale(plain);
    return order;
}

int ascii_casecmp(const char *a, const char *b)
{
    return ascii_ncasecmp(a, b, SIZE_MAX);
}

uint64_t stored_hash(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash ^ (hash >> 32);
}
