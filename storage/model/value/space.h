/* A dataspace as plain C. */
#ifndef STORAGE_MODEL_VALUE_SPACE_H
#define STORAGE_MODEL_VALUE_SPACE_H

#include "common/limits.h"

#include <stdbool.h>

/* A scalar has rank 0. So has a null space, which holds no element. */
typedef struct model_space {
    bool is_null;
    unsigned rank;
    uint64_t extent[MAX_RANK];
    uint64_t maximum[MAX_RANK];
} model_space;

#endif
