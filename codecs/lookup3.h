#ifndef CODECS_LOOKUP3_H
#define CODECS_LOOKUP3_H

#include "common/buffer.h"

/* Bob Jenkins's hash of that name, over little-endian words, as HDF5 and numcodecs have it. */
uint32_t lookup3(byte_view data, uint32_t seed);

#endif
