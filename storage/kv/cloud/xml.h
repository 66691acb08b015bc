/* The small XML replies of S3 and STS. */
#ifndef STORAGE_KV_CLOUD_XML_H
#define STORAGE_KV_CLOUD_XML_H

#include "common/buffer.h"

#include <stdbool.h>

/* Called as each element ends. The root's `parent` is "". */
typedef int (*xml_visitor)(void *context, const char *parent, const char *name, const char *text,
                           error_report *error);
MUST_CHECK int xml_visit(byte_view document, xml_visitor visit, void *context, error_report *error);

/* Copies the text of the first element of that name. False, with `text` empty, when there is
 * none, it does not fit, or the document is malformed. */
bool xml_find(byte_view document, const char *name, char *text, size_t size);

/* Appends <name>text</name>. */
MUST_CHECK int xml_append(byte_buffer *document, const char *name, const char *text,
                          error_report *error);
/* XML 1.0 has no spelling for control characters, nor for bytes that are not UTF-8. */
bool xml_can_hold(const char *text);

#endif
