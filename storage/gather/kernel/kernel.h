/* The innermost loops: one field of many elements, moved from one place to another. Neither side
 * need be aligned, and the two do not overlap. */
#ifndef STORAGE_GATHER_KERNEL_H
#define STORAGE_GATHER_KERNEL_H

#include "storage/gather/element_map.h"

#include <stddef.h>
#include <stdint.h>

/* Fewer bytes in a row are not worth streaming. */
enum {
    KERNEL_STREAM_MINIMUM = 512
};

typedef enum kernel_action {
    KERNEL_COPY,
    KERNEL_SWAP,
    KERNEL_WIDEN,  /* float to double */
    KERNEL_NARROW, /* double to float; out of range becomes an infinity */
} kernel_action;

static inline kernel_action kernel_action_of(step_action action, bool writing)
{
    if (action == STEP_COPY || action == STEP_SWAP)
        return action == STEP_COPY ? KERNEL_COPY : KERNEL_SWAP;
    return (action == STEP_STORED_FLOAT32) == writing ? KERNEL_NARROW : KERNEL_WIDEN;
}

/* Item i lies at `data + (index ? index[i] : i) * step`, in bytes. A source's step may be 0. */
typedef struct kernel_side {
    uint8_t *data;
    size_t step;
    const uint32_t *index;
} kernel_side;

typedef struct kernel_work {
    kernel_action action;
    size_t size; /* of an item, for copies and swaps */
    size_t count;
    kernel_side from;
    kernel_side to;
} kernel_work;

/* With vector instructions where the processor has them and they help. */
void kernel_run(const kernel_work *work);
/* The same with non-temporal stores, for a destination too large for the processor's cache.
 * The thread must call kernel_end_streaming before another looks at the result. */
void kernel_stream(const kernel_work *work);
void kernel_end_streaming(void);

void kernel_run_portable(const kernel_work *work);
/* Does some leading items, perhaps none, and returns how many. */
size_t kernel_run_vector(const kernel_work *work);

/* As memcpy, with non-temporal stores where the processor has them. */
void kernel_copy_non_temporal(uint8_t *to, const uint8_t *from, size_t size);

#endif
