#include "storage/gather/cache/mask.h"

#include <string.h>

/* The bytes that one word of a mask covers. */
enum {
    GROUP = 64
};

size_t mask_size(size_t chunk_bytes)
{
    return (chunk_bytes / GROUP + 1) * sizeof(uint64_t);
}

void mask_set_long(uint8_t *mask, size_t offset, size_t size)
{
    size_t end = offset + size;
    mask[offset / 8] |= (uint8_t)(0xFFU << offset % 8);
    size_t first_whole = offset / 8 + 1;
    memset(mask + first_whole, 0xFF, end / 8 - first_whole);
    mask[end / 8] |= (uint8_t)((1U << end % 8) - 1);
}

static uint64_t group_at(const uint8_t *mask, size_t offset)
{
    uint64_t word;
    memcpy(&word, mask + offset / 8, sizeof word);
    return word;
}

static bool is_written(const uint8_t *mask, size_t offset)
{
    return mask[offset / 8] >> offset % 8 & 1;
}

static size_t skip_alike(const uint8_t *mask, size_t offset, size_t end, bool written)
{
    uint64_t alike = written ? UINT64_MAX : 0;
    while (offset < end) {
        if (offset % GROUP == 0 && group_at(mask, offset) == alike)
            offset += GROUP;
        else if (offset % 8 == 0 && mask[offset / 8] == (uint8_t)alike)
            offset += 8;
        else if (is_written(mask, offset) == written)
            offset++;
        else
            return offset;
    }
    return end;
}

size_t mask_find_gap(const uint8_t *mask, size_t offset, size_t end)
{
    return skip_alike(mask, offset, end, true);
}

size_t mask_find_written(const uint8_t *mask, size_t offset, size_t end)
{
    return skip_alike(mask, offset, end, false);
}

/* Eight bytes of ones or zeros, in memory order, for eight bits. */
static uint64_t spread_bits(uint8_t bits)
{
    uint64_t picked = (bits * UINT64_C(0x0101010101010101)) & UINT64_C(0x8040201008040201);
    uint64_t flags = ((picked + UINT64_C(0x7F7F7F7F7F7F7F7F)) >> 7) & UINT64_C(0x0101010101010101);
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    flags = __builtin_bswap64(flags);
#endif
    return flags * 0xFF;
}

static void blend_group(uint8_t *to, const uint8_t *from, const uint8_t *mask, uint64_t invert)
{
    for (size_t at = 0; at < GROUP; at += 8) {
        uint64_t taken = spread_bits(mask[at / 8]) ^ invert;
        uint64_t kept;
        uint64_t value;
        memcpy(&kept, to + at, sizeof kept);
        memcpy(&value, from + at, sizeof value);
        value = (value & taken) | (kept & ~taken);
        memcpy(to + at, &value, sizeof value);
    }
}

void mask_blend(uint8_t *to, const uint8_t *from, const uint8_t *mask, size_t size, bool written)
{
    uint64_t invert = written ? 0 : UINT64_MAX;
    size_t at = 0;
    for (; at + GROUP <= size; at += GROUP) {
        uint64_t taken = group_at(mask, at) ^ invert;
        if (taken == UINT64_MAX)
            memcpy(to + at, from + at, GROUP);
        else if (taken != 0)
            blend_group(to + at, from + at, mask + at / 8, invert);
    }
    for (; at < size; at++)
        if (is_written(mask, at) == written)
            to[at] = from[at];
}
