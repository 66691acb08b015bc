/* Turns one task of a product into spans that are as long as they can be. */
#include "storage/gather/kernel/kernel.h"
#include "storage/gather/plan/plan.h"

enum {
    SHORT_ROW = 8,  /* elements; fewer are not worth a call each */
    NEAR_ROW = 256, /* bytes between rows that are walked column by column */
    TILE_ROWS = 256,
    CACHE_LINE = 64,
    LONG_ROW = 2 << 10,          /* bytes; the processor's own prefetcher follows such rows */
    PREFETCH_DISTANCE = 2 << 10, /* bytes */
};

/* One loop of the walk, over an axis that selects several positions of the chunk. Where they form
 * a hyperslab's blocks, `line.chunk.at` is the start of the first block, and `phase` counts that
 * block's positions that lie before the task's first. */
typedef struct walk_level {
    element_span line;
    uint64_t block; /* 0 without blocks */
    uint64_t stride;
    uint64_t phase;
} walk_level;

typedef struct product_walker {
    span_visitor visit;
    void *context;
    size_t element_size;
    const uint8_t *prefetched; /* the caller's buffer, if its rows are worth prefetching */
    size_t memory_size;
    size_t long_row; /* bytes; a row this long is not prefetched */
    unsigned depth;
    walk_level levels[MAX_RANK]; /* fastest first */
} product_walker;

static bool is_even(const walk_level *level)
{
    return !level->block && !level->line.chunk.index;
}

static uint64_t chunk_offset(const walk_level *level, uint64_t i)
{
    if (!level->block)
        return side_offset(&level->line.chunk, i);
    i += level->phase;
    return side_offset(&level->line.chunk, i / level->block * level->stride + i % level->block);
}

static walk_level make_level(const plan_axis *axis, const axis_slice *slice,
                             const array_axis *geometry)
{
    const selection_axis *selected = &axis->selected;
    walk_level level = {.line = {.count = slice->count,
                                 .chunk = {0, geometry->chunk_step, NULL},
                                 .memory = {0, axis->memory_step, axis->ordinals}}};
    level.line.memory = side_skip(level.line.memory, slice->first);
    if (selected->index) {
        level.line.chunk.index = axis->within + slice->first;
        return level;
    }
    uint64_t within =
        selection_axis_position(selected, slice->first) - slice->chunk * geometry->chunk;
    if (selected->block == 1) {
        level.line.chunk.step *= selected->stride;
    } else if (slice->first % selected->block + slice->count > selected->block) {
        level.block = selected->block;
        level.stride = selected->stride;
        level.phase = slice->first % selected->block;
    }
    /* Unsigned wrap-around is intended: the first block may start in an earlier chunk, and
     * chunk_offset adds the phase back. */
    level.line.chunk.at = (within - level.phase) * geometry->chunk_step;
    return level;
}

static bool continues(const walk_level *inner, const walk_level *outer)
{
    const element_span *line = &inner->line;
    return is_even(inner) && is_even(outer) &&
           line->count * line->chunk.step == outer->line.chunk.step &&
           line->count * line->memory.step == outer->line.memory.step;
}

static int visit_each_row(const product_walker *walker, element_span line, uint64_t rows,
                          uint64_t chunk_step, uint64_t memory_step)
{
    size_t size = walker->memory_size;
    size_t row_bytes = line.count * line.memory.step * size;
    bool fetching = walker->prefetched && !line.memory.index && row_bytes < walker->long_row;
    const uint8_t *first_row = fetching ? walker->prefetched + line.memory.at * size : NULL;
    uint64_t lead = fetching ? PREFETCH_DISTANCE / greater(row_bytes, CACHE_LINE) + 1 : 0;
    for (uint64_t row = 0, fetched = 0; row < rows; row++) {
        for (; fetching && fetched < lesser(row + lead + 1, rows); fetched++)
            for (size_t at = 0; at < row_bytes + CACHE_LINE; at += CACHE_LINE)
                __builtin_prefetch(first_row + fetched * memory_step * size +
                                   lesser(at, row_bytes - 1));
        int status = walker->visit(walker->context, &line);
        if (status != 0)
            return status;
        line.chunk.at += chunk_step;
        line.memory.at += memory_step;
    }
    return 0;
}

/* Visits `rows` copies of a line, evenly spaced. */
static int visit_rows(const product_walker *walker, element_span line, uint64_t rows,
                      uint64_t chunk_step, uint64_t memory_step)
{
    if (line.count >= SHORT_ROW || rows < SHORT_ROW || chunk_step * walker->element_size > NEAR_ROW)
        return visit_each_row(walker, line, rows, chunk_step, memory_step);
    for (uint64_t row = 0; row < rows; row += TILE_ROWS) {
        for (uint64_t i = 0; i < line.count; i++) {
            element_span column = {
                .count = lesser(TILE_ROWS, rows - row),
                .chunk = {side_offset(&line.chunk, i) + row * chunk_step, chunk_step, NULL},
                .memory = {side_offset(&line.memory, i) + row * memory_step, memory_step, NULL}};
            int status = walker->visit(walker->context, &column);
            if (status != 0)
                return status;
        }
    }
    return 0;
}

/* The end of one block, then whole blocks, then the start of another. */
static int visit_blocks(const product_walker *walker, const walk_level *level, uint64_t chunk_at,
                        uint64_t memory_at)
{
    const element_span *line = &level->line;
    for (uint64_t done = 0; done < line->count;) {
        uint64_t left = line->count - done;
        uint64_t length = lesser(left, level->block - (level->phase + done) % level->block);
        uint64_t rows = length == level->block ? left / length : 1;
        element_span block = span_part(line, done, length);
        block.chunk.at = chunk_at + chunk_offset(level, done);
        block.memory.at += memory_at;
        int status = visit_rows(walker, block, rows, level->stride * line->chunk.step,
                                level->block * line->memory.step);
        if (status != 0)
            return status;
        done += rows * length;
    }
    return 0;
}

static int visit_level(const product_walker *walker, unsigned depth, uint64_t chunk_at,
                       uint64_t memory_at)
{
    const walk_level *level = &walker->levels[depth];
    if (depth == 0 && level->block)
        return visit_blocks(walker, level, chunk_at, memory_at);

    element_span line = walker->levels[0].line;
    line.chunk.at += chunk_at;
    line.memory.at += memory_at;
    if (depth == 0)
        return walker->visit(walker->context, &line);
    if (depth == 1 && is_even(level) && !walker->levels[0].block) {
        line.chunk.at += level->line.chunk.at;
        line.memory.at += level->line.memory.at;
        return visit_rows(walker, line, level->line.count, level->line.chunk.step,
                          level->line.memory.step);
    }
    for (uint64_t i = 0; i < level->line.count; i++) {
        int status = visit_level(walker, depth - 1, chunk_at + chunk_offset(level, i),
                                 memory_at + side_offset(&level->line.memory, i));
        if (status != 0)
            return status;
    }
    return 0;
}

static void keep_share(walk_level *level, const chunk_task *task)
{
    uint64_t first = level->line.count * task->part / task->parts;
    uint64_t end = level->line.count * (task->part + 1) / task->parts;
    span_side chunk = level->line.chunk;
    level->line = span_part(&level->line, first, end - first);
    if (level->block) {
        level->line.chunk = chunk;
        level->phase += first;
    }
}

int product_walk(const transfer_plan *plan, const chunk_task *task, span_visitor visit,
                 void *context)
{
    product_walker walker;
    walker.visit = visit;
    walker.context = context;
    walker.element_size = plan->array->element_size;
    walker.prefetched = plan->non_temporal && !plan->located ? plan->transfer->buffer : NULL;
    walker.memory_size = plan->transfer->map->memory_size;
    walker.long_row = plan->writing ? LONG_ROW : KERNEL_STREAM_MINIMUM;
    walker.depth = 0;
    uint64_t chunk_at = 0;
    uint64_t memory_at = plan->memory_base;
    uint64_t id = task->id;
    for (unsigned d = plan->array->rank; d-- > 0;) {
        const plan_axis *axis = &plan->axes[d];
        const axis_slice *slice = axis->slices;
        if (axis->slice_count > 1) {
            slice += id % axis->slice_count;
            id /= axis->slice_count;
        }
        walk_level level = make_level(axis, slice, &plan->array->axes[d]);
        if (walker.depth > 0 && continues(&walker.levels[walker.depth - 1], &level))
            walker.levels[walker.depth - 1].line.count *= slice->count;
        else if (slice->count > 1) {
            walker.levels[walker.depth++] = level;
            continue;
        }
        chunk_at += chunk_offset(&level, 0);
        memory_at += side_offset(&level.line.memory, 0);
    }
    if (walker.depth == 0)
        walker.levels[walker.depth++] =
            (walk_level){.line = {.count = 1, .chunk.step = 1, .memory.step = 1}};

    walk_level *outermost = &walker.levels[walker.depth - 1];
    if (task->parts > 0)
        keep_share(outermost, task);
    return outermost->line.count ? visit_level(&walker, walker.depth - 1, chunk_at, memory_at) : 0;
}
