/* Bytes as text. */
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

#endif
