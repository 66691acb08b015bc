/* The limits that docs/format.md states. Input past one is refused before memory is spent on it. */
#ifndef COMMON_LIMITS_H
#define COMMON_LIMITS_H

#include <stdint.h>

enum {
    MAX_RANK = 32,
    MAX_NESTING = 128,
    MAX_FOREIGN_VALUES = 1 << 20, /* in another program's document, outside long lists */
};

#define MAX_DOCUMENT_SIZE (UINT64_C(256) << 20)
#define MAX_CHUNK_SIZE (UINT64_C(4) << 30)

#endif
