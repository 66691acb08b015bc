/* What a group's listing needs of an array, found in its document's text without parsing that. */
#ifndef STORAGE_MODEL_FORMAT_OUTLINE_H
#define STORAGE_MODEL_FORMAT_OUTLINE_H

#include "common/buffer.h"

typedef struct array_outline {
    uint64_t token;
    byte_view link; /* the text of that hint, or none */
} array_outline;

/* True only of a v3 array that is spelt as we spell it, has one link, and gives its group no
 * dimension. Any other document must be parsed. */
bool outline_read(byte_view text, array_outline *outline);

#endif
