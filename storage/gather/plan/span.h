/* Elements of one chunk, paired with their places in the caller's buffer. */
#ifndef STORAGE_GATHER_PLAN_SPAN_H
#define STORAGE_GATHER_PLAN_SPAN_H

#include <stdbool.h>
#include <stdint.h>

/* Element i lies at `at + (index ? index[i] : i) * step`, counted in elements. */
typedef struct span_side {
    uint64_t at;
    uint64_t step;
    const uint32_t *index;
} span_side;

typedef struct element_span {
    uint64_t count;
    span_side chunk;
    span_side memory;
    bool scattered; /* otherwise the chunk side never goes backward */
} element_span;

/* Gives 0 to go on. Anything else ends the walk, and is its result. */
typedef int (*span_visitor)(void *context, const element_span *span);

static inline uint64_t side_offset(const span_side *side, uint64_t i)
{
    return side->at + (side->index ? side->index[i] : i) * side->step;
}

static inline bool side_is_contiguous(const span_side *side, uint64_t count)
{
    return count == 1 || (!side->index && side->step == 1);
}

/* Consecutive on both sides, from `at`. */
static inline bool span_is_row(const element_span *span)
{
    return !span->chunk.index && !span->memory.index && span->chunk.step == 1 &&
           span->memory.step == 1;
}

static inline span_side side_skip(span_side side, uint64_t count)
{
    if (side.index)
        side.index += count;
    else
        side.at += count * side.step;
    return side;
}

static inline element_span span_part(const element_span *span, uint64_t first, uint64_t count)
{
    return (element_span){count, side_skip(span->chunk, first), side_skip(span->memory, first),
                          span->scattered};
}

#endif
