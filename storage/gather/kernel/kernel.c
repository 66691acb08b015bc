#include "storage/gather/kernel/kernel.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Each loop is written once, and compiled for each constant action and size. */
#define SPECIALISED static inline __attribute__((always_inline))

enum {
    VECTOR_MINIMUM = 32,   /* items */
    GROUP = 4,             /* items */
    STREAM_TILE = 8 << 10, /* bytes */
};

SPECIALISED void swap_item(uint8_t *to, const uint8_t *from, size_t size)
{
    if (size == 2) {
        uint16_t value;
        memcpy(&value, from, size);
        value = __builtin_bswap16(value);
        memcpy(to, &value, size);
    } else if (size == 4) {
        uint32_t value;
        memcpy(&value, from, size);
        value = __builtin_bswap32(value);
        memcpy(to, &value, size);
    } else {
        uint64_t value;
        memcpy(&value, from, sizeof value);
        value = __builtin_bswap64(value);
        memcpy(to, &value, sizeof value);
    }
}

SPECIALISED void move_item(uint8_t *to, const uint8_t *from, kernel_action action, size_t size)
{
    float narrow;
    double wide;
    if (action == KERNEL_COPY) {
        memcpy(to, from, size);
    } else if (action == KERNEL_SWAP) {
        swap_item(to, from, size);
    } else if (action == KERNEL_WIDEN) {
        memcpy(&narrow, from, sizeof narrow);
        wide = narrow;
        memcpy(to, &wide, sizeof wide);
    } else {
        /* A cast would round what lies just past the largest float back into range. */
        memcpy(&wide, from, sizeof wide);
        narrow = (float)(fabs(wide) > FLT_MAX ? copysign(INFINITY, wide) : wide);
        memcpy(to, &narrow, sizeof narrow);
    }
}

/* All loads come before the stores. Many virtual machines turn off speculative store bypass (SSBD,
 * against Spectre v4), and then a load waits for the address of every earlier store. */
SPECIALISED void scatter_group(const kernel_side *to, const kernel_side *from, size_t first,
                               size_t size)
{
    uint8_t *places[GROUP];
    uint64_t values[GROUP];
#pragma GCC unroll 4
    for (size_t k = 0; k < GROUP; k++) {
        size_t i = first + k;
        places[k] = to->data + to->index[i] * to->step;
        values[k] = 0;
        memcpy(&values[k], from->data + (from->index ? from->index[i] : i) * from->step, size);
    }
#pragma GCC unroll 4
    for (size_t k = 0; k < GROUP; k++)
        memcpy(places[k], &values[k], size);
}

SPECIALISED void move_items(const kernel_work *work, kernel_action action, size_t size)
{
    const kernel_side from = work->from;
    const kernel_side to = work->to;
    size_t count = work->count;
    if (!from.index && !to.index) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            move_item(to.data + i * to.step, from.data + i * from.step, action, size);
    } else if (!to.index) {
#pragma GCC unroll 4
        for (size_t i = 0; i < count; i++)
            move_item(to.data + i * to.step, from.data + from.index[i] * from.step, action, size);
    } else {
        size_t i = 0;
        for (; action == KERNEL_COPY && size <= sizeof(uint64_t) && i + GROUP <= count; i += GROUP)
            scatter_group(&to, &from, i, size);
        for (; i < count; i++)
            move_item(to.data + to.index[i] * to.step,
                      from.data + (from.index ? from.index[i] : i) * from.step, action, size);
    }
}

static bool is_packed(const kernel_side *side, size_t size)
{
    return !side->index && side->step == size;
}

static void copy_items(const kernel_work *work)
{
    size_t size = work->size;
    if (is_packed(&work->from, size) && is_packed(&work->to, size))
        memcpy(work->to.data, work->from.data, work->count * size);
    else if (size == 1)
        move_items(work, KERNEL_COPY, 1);
    else if (size == 2)
        move_items(work, KERNEL_COPY, 2);
    else if (size == 4)
        move_items(work, KERNEL_COPY, 4);
    else if (size == 8)
        move_items(work, KERNEL_COPY, 8);
    else if (size == 16)
        move_items(work, KERNEL_COPY, 16);
    else
        move_items(work, KERNEL_COPY, size);
}

void kernel_run_portable(const kernel_work *work)
{
    if (work->action == KERNEL_COPY)
        copy_items(work);
    else if (work->action == KERNEL_WIDEN)
        move_items(work, KERNEL_WIDEN, 0);
    else if (work->action == KERNEL_NARROW)
        move_items(work, KERNEL_NARROW, 0);
    else if (work->size == 2)
        move_items(work, KERNEL_SWAP, 2);
    else if (work->size == 4)
        move_items(work, KERNEL_SWAP, 4);
    else
        move_items(work, KERNEL_SWAP, 8);
}

/* For a destination with no index. */
static void skip_items(kernel_work *work, size_t count)
{
    work->count -= count;
    work->to.data += count * work->to.step;
    if (work->from.index)
        work->from.index += count;
    else
        work->from.data += count * work->from.step;
}

void kernel_run(const kernel_work *work)
{
    size_t done = work->count < VECTOR_MINIMUM ? 0 : kernel_run_vector(work);
    if (done == 0) {
        kernel_run_portable(work);
    } else if (done < work->count) {
        kernel_work rest = *work;
        skip_items(&rest, done);
        kernel_run_portable(&rest);
    }
}

static size_t result_size(const kernel_work *work)
{
    if (work->action == KERNEL_WIDEN || work->action == KERNEL_NARROW)
        return work->action == KERNEL_WIDEN ? sizeof(double) : sizeof(float);
    return work->size;
}

/* An ordinary store first reads its cache line from memory (read for ownership), which doubles the
 * traffic. A non-temporal one does not. */
void kernel_stream(const kernel_work *work)
{
    size_t size = result_size(work);
    if (!is_packed(&work->to, size) || work->count * size < KERNEL_STREAM_MINIMUM ||
        size > KERNEL_STREAM_MINIMUM) {
        kernel_run(work);
        return;
    }
    if (work->action == KERNEL_COPY && is_packed(&work->from, size)) {
        kernel_copy_non_temporal(work->to.data, work->from.data, work->count * size);
        return;
    }
    _Alignas(64) uint8_t tile[STREAM_TILE];
    for (kernel_work rest = *work; rest.count > 0;) {
        kernel_work part = rest;
        part.to.data = tile;
        if (part.count * size > sizeof tile)
            part.count = sizeof tile / size;
        kernel_run(&part);
        kernel_copy_non_temporal(rest.to.data, tile, part.count * size);
        skip_items(&rest, part.count);
    }
}
