/* Where the Nth selected element lies in the caller's buffer. */
#include "storage/gather/plan/plan.h"

#include <stdlib.h>

/* A regular memory selection is nested loops. Each level repeats those before it. */
typedef struct memory_level {
    uint64_t count;
    uint64_t step;
} memory_level;

typedef struct memory_lattice {
    uint64_t base;
    unsigned depth;
    memory_level levels[2 * MAX_RANK]; /* fastest first */
} memory_lattice;

static void add_level(memory_lattice *lattice, uint64_t count, uint64_t step)
{
    if (count == 1)
        return;
    memory_level *inner = lattice->depth ? &lattice->levels[lattice->depth - 1] : NULL;
    if (inner && inner->count * inner->step == step)
        inner->count *= count;
    else
        lattice->levels[lattice->depth++] = (memory_level){count, step};
}

static bool find_lattice(const selection *memory, memory_lattice *lattice)
{
    lattice->base = 0;
    lattice->depth = 0;
    if (memory->form != SELECTION_PRODUCT)
        return false;
    uint64_t step = 1;
    for (unsigned d = memory->rank; d-- > 0; step *= memory->extent[d]) {
        selection_axis axis = selection_axis_simplify(&memory->axes[d]);
        if (axis.index)
            return false;
        lattice->base += axis.start * step;
        add_level(lattice, axis.block, step);
        add_level(lattice, axis.count, axis.stride * step);
    }
    return true;
}

/* Gives each file axis its step through memory. False when an axis would span two levels. */
static bool share_lattice(memory_lattice *lattice, unsigned rank, const uint64_t *sizes,
                          uint64_t *steps)
{
    unsigned depth = 0;
    for (unsigned d = rank; d-- > 0;) {
        steps[d] = 1;
        if (sizes[d] == 1)
            continue;
        if (depth == lattice->depth || lattice->levels[depth].count % sizes[d] != 0)
            return false;
        memory_level *level = &lattice->levels[depth];
        steps[d] = level->step;
        level->step *= sizes[d];
        level->count /= sizes[d];
        depth += level->count == 1;
    }
    return true;
}

static int number_runs(transfer_plan *plan, const selection *memory, error_report *error)
{
    plan->run_ordinals = malloc(memory->run_count * sizeof *plan->run_ordinals);
    if (!plan->run_ordinals)
        return error_no_memory(error);
    uint64_t ordinal = 0;
    for (size_t i = 0; i < memory->run_count; i++) {
        plan->run_ordinals[i] = ordinal;
        ordinal += memory->runs[i].length;
    }
    return 0;
}

int placement_fit(transfer_plan *plan, unsigned rank, const uint64_t *sizes, uint64_t *steps,
                  error_report *error)
{
    const selection *memory = plan->transfer->memory;
    memory_lattice lattice;
    plan->located = false;
    plan->memory_base = 0;
    if (memory && find_lattice(memory, &lattice) && share_lattice(&lattice, rank, sizes, steps)) {
        plan->memory_base = lattice.base;
        return 0;
    }
    uint64_t step = 1;
    for (unsigned d = rank; d-- > 0; step *= sizes[d])
        steps[d] = step;
    plan->located = memory != NULL;
    return memory && memory->form == SELECTION_RUNS ? number_runs(plan, memory, error) : 0;
}

/* Evenly spaced elements, from a given one on. */
typedef struct memory_stretch {
    uint64_t at;
    uint64_t step;
    uint64_t count;
} memory_stretch;

static memory_stretch locate_in_product(const selection *memory, uint64_t ordinal)
{
    memory_stretch stretch = {0, 1, 1};
    uint64_t step = 1;
    for (unsigned d = memory->rank; d-- > 0; step *= memory->extent[d]) {
        const selection_axis *axis = &memory->axes[d];
        uint64_t size = selection_axis_size(axis);
        uint64_t along = ordinal % size;
        ordinal /= size;
        stretch.at += selection_axis_position(axis, along) * step;
        if (d + 1 < memory->rank || axis->index)
            continue;
        stretch.step = axis->block == 1 ? axis->stride : 1;
        stretch.count = axis->block == 1 ? size - along : axis->block - along % axis->block;
    }
    return stretch;
}

static memory_stretch locate_in_runs(const transfer_plan *plan, uint64_t ordinal)
{
    const selection *memory = plan->transfer->memory;
    size_t low = 0;
    for (size_t high = memory->run_count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        if (plan->run_ordinals[middle] <= ordinal)
            low = middle;
        else
            high = middle;
    }
    uint64_t skipped = ordinal - plan->run_ordinals[low];
    const selection_run *run = &memory->runs[low];
    return (memory_stretch){run->offset + skipped, 1, run->length - skipped};
}

static memory_stretch locate(const transfer_plan *plan, uint64_t ordinal)
{
    const selection *memory = plan->transfer->memory;
    if (memory->form == SELECTION_POINTS)
        return (memory_stretch){memory->points[ordinal], 1, 1};
    return memory->form == SELECTION_RUNS ? locate_in_runs(plan, ordinal)
                                          : locate_in_product(memory, ordinal);
}

int placement_visit(void *context, const element_span *span)
{
    const located_walk walk = *(located_walk *)context;
    bool consecutive = side_is_contiguous(&span->memory, span->count) && !span->scattered;
    for (uint64_t done = 0; done < span->count;) {
        memory_stretch stretch = locate(walk.plan, side_offset(&span->memory, done));
        uint64_t count = consecutive ? lesser(stretch.count, span->count - done) : 1;
        element_span part = {
            count, side_skip(span->chunk, done), {stretch.at, stretch.step, NULL}, false};
        int status = walk.visit(walk.context, &part);
        if (status != 0)
            return status;
        done += count;
    }
    return 0;
}
