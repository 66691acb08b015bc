#include "codecs/lookup3.h"
#include "codecs/number.h"

enum {
    BLOCK_SIZE = 12
};

static uint32_t rotated(uint32_t word, unsigned count)
{
    return word << count | word >> (32 - count);
}

uint32_t lookup3(byte_view data, uint32_t seed)
{
    static const unsigned mixing[] = {4, 6, 8, 16, 19, 4}, closing[] = {14, 11, 25, 16, 4, 14, 24};
    uint32_t start = 0xDEADBEEF + (uint32_t)data.size + seed, state[] = {start, start, start};
    for (size_t at = 0; at < data.size; at += BLOCK_SIZE) {
        uint8_t block[BLOCK_SIZE] = {0};
        bool is_last = data.size - at <= BLOCK_SIZE;
        memcpy(block, data.data + at, is_last ? data.size - at : BLOCK_SIZE);
        for (size_t i = 0; i < COUNT_OF(state); i++)
            state[i] += load_le32(block + 4 * i);
        for (size_t i = 0; !is_last && i < COUNT_OF(mixing); i++) {
            uint32_t *before = &state[(i + 2) % 3];
            state[i % 3] = (state[i % 3] - *before) ^ rotated(*before, mixing[i]);
            *before += state[(i + 1) % 3];
        }
        for (size_t i = 0; is_last && i < COUNT_OF(closing); i++) {
            uint32_t before = state[(i + 1) % 3];
            state[(i + 2) % 3] = (state[(i + 2) % 3] ^ before) - rotated(before, closing[i]);
        }
    }
    return state[2];
}
