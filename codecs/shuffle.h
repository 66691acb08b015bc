/* Groups the first bytes of all elements, then the second, and so on; and the reverse. Bytes past
 * the last whole element stay at the end. Input and output may not overlap. */
#ifndef CODECS_SHUFFLE_H
#define CODECS_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

void shuffle_bytes(uint8_t *output, const uint8_t *input, size_t size, size_t element_size);
void unshuffle_bytes(uint8_t *output, const uint8_t *input, size_t size, size_t element_size);

#endif
