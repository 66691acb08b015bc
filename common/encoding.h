/* Bytes as text, and as a hash. Stores depend on all of these encodings. */
#ifndef COMMON_ENCODING_H
#define COMMON_ENCODING_H

#include "common/buffer.h"

#include <stdbool.h>

/* Each appends to its output. */
MUST_CHECK int base64_encode(byte_view bytes, byte_buffer *text, error_report *error);
MUST_CHECK int base64_decode(const char *text, byte_buffer *bytes, error_report *error);

/* Turns any bytes into UTF-8 and back. Ordinary UTF-8 text is left as it is, and utf8_is_plain
 * says that both directions would leave these bytes alone. */
bool utf8_is_plain(byte_view bytes);
MUST_CHECK int utf8_escape(byte_view bytes, byte_buffer *text, error_report *error);
MUST_CHECK int utf8_unescape(byte_view text, byte_buffer *bytes, error_report *error);

/* The escape of a byte B of 0x80 or more is the private-use character U+10FE00 + B. */
enum {
    UTF8_ESCAPE_SIZE = 4
};
void utf8_escape_byte(uint8_t byte, uint8_t escape[UTF8_ESCAPE_SIZE]);

/* Gives the first character, and returns its size: 0 when the bytes do not begin with one. */
size_t utf8_decode(byte_view bytes, uint32_t *character);
/* Returns the size. A value that is not a character becomes U+FFFD. */
size_t utf8_encode(uint32_t character, uint8_t bytes[4]);
/* The size of the longest prefix that is valid UTF-8. */
size_t utf8_valid_size(byte_view bytes);

/* As strcasecmp and strncasecmp, in any locale: Turkish gives I another lower case. */
int ascii_casecmp(const char *a, const char *b);
int ascii_ncasecmp(const char *a, const char *b, size_t most);

/* The hash in stored tokens and names, as docs/format-hierarchy.md defines it. Never changes. */
uint64_t stored_hash(const void *data, size_t size);

#endif
