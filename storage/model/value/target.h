/* What a stored reference says of its object: which one it is, and where it was. */
#ifndef STORAGE_MODEL_VALUE_TARGET_H
#define STORAGE_MODEL_VALUE_TARGET_H

#include <stdint.h>

typedef struct model_target {
    uint64_t token;
    char *path; /* from malloc; NULL for an object that had none */
} model_target;

#endif
