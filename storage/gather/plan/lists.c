/* Splits runs and points by chunk, with a counting sort that keeps their order within a chunk. */
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/gather/memory/pages.h"
#include "storage/gather/plan/plan.h"

#include <stdlib.h>
#include <string.h>

enum {
    STRIPE_ITEMS = 1 << 15,
    STRIPE_PADDING = 16,
    PREFETCH_DISTANCE = 16,
    SMALL_GRID = 1 << 10
};

typedef struct grid_axis {
    uint64_t extent;
    uint64_t chunk;
    uint64_t chunk_step;
    uint64_t grid_step;
    uint64_t per_extent; /* for quotient() */
    uint64_t per_chunk;
} grid_axis;

/* The chunks over a selection's extent. Trailing axes that one chunk spans exactly are folded
 * into the axis before them. */
typedef struct chunk_grid {
    unsigned rank;
    grid_axis axes[MAX_RANK]; /* fastest first */
    uint64_t chunk_count;
} chunk_grid;

/* The runs or points, each with its chunk. */
typedef struct item_sort {
    transfer_plan *plan;
    chunk_grid grid;
    size_t count;
    uint64_t *keys; /* an item's chunk in the grid; then its bin */
    uint32_t *within;
    plan_piece *pieces;
    size_t key_capacity;
    size_t piece_capacity;
    uint64_t *bin_keys; /* NULL when every chunk of the grid has a bin */
    size_t bin_count;
    size_t stripes;     /* consecutive items that one thread takes */
    size_t *next_place; /* for each stripe, of each bin */
} item_sort;

static void make_grid(const transfer_plan *plan, chunk_grid *grid)
{
    const selection *file = plan->transfer->file;
    grid->rank = 1;
    grid->axes[0] = (grid_axis){1, 1, 1, .grid_step = 1};
    grid->chunk_count = 1;
    for (unsigned d = file->rank; d-- > 0;) {
        const array_axis *axis = &plan->array->axes[d];
        grid_axis *inner = &grid->axes[grid->rank - 1];
        if (inner->extent == inner->chunk) {
            inner->extent *= file->extent[d];
            inner->chunk *= axis->chunk;
        } else {
            grid->axes[grid->rank++] = (grid_axis){file->extent[d], axis->chunk, axis->chunk_step,
                                                   .grid_step = grid->chunk_count};
        }
        grid->chunk_count *= divide_up(file->extent[d], axis->chunk);
    }
    for (grid_axis *axis = grid->axes; axis < grid->axes + grid->rank; axis++) {
        axis->per_extent = UINT64_MAX / axis->extent;
        axis->per_chunk = UINT64_MAX / axis->chunk;
    }
}

/* Divides by multiplying, which is several times faster. The estimate is at most one too low. */
static inline uint64_t quotient(uint64_t amount, uint64_t unit, uint64_t reciprocal)
{
    uint64_t estimate = (uint64_t)((unsigned __int128)amount * reciprocal >> 64);
    return estimate + (amount - estimate * unit >= unit);
}

static inline uint64_t grid_locate(const chunk_grid *grid, uint64_t offset, uint32_t *within)
{
    uint64_t key = 0;
    uint64_t inside = 0;
    for (unsigned d = 0; d < grid->rank; d++) {
        const grid_axis *axis = &grid->axes[d];
        uint64_t position = offset;
        if (d + 1 < grid->rank) {
            offset = quotient(offset, axis->extent, axis->per_extent);
            position -= offset * axis->extent;
        }
        uint64_t chunk = quotient(position, axis->chunk, axis->per_chunk);
        key += chunk * axis->grid_step;
        inside += (position - chunk * axis->chunk) * axis->chunk_step;
    }
    *within = (uint32_t)inside;
    return key;
}

static size_t stripe_start(const item_sort *sort, size_t stripe)
{
    return sort->count * stripe / sort->stripes;
}

static int each_stripe(item_sort *sort, executor_task task, error_report *error)
{
    return sort->stripes == 1 ? task(sort, 0, error)
                              : executor_for_each(sort->stripes, task, sort, error);
}

static int locate_stripe(void *context, size_t stripe, error_report *error)
{
    (void)error;
    const item_sort *sort = context;
    const uint64_t *points = sort->plan->transfer->file->points;
    for (size_t i = stripe_start(sort, stripe), end = stripe_start(sort, stripe + 1); i < end; i++)
        sort->keys[i] = grid_locate(&sort->grid, points[i], &sort->within[i]);
    return 0;
}

static int locate_points(item_sort *sort, error_report *error)
{
    sort->count = sort->plan->transfer->file->element_count;
    if (sort->count > UINT32_MAX)
        return error_set(error, ERROR_UNSUPPORTED, "a selection holds under 2^32 points");
    sort->keys = pages_allocate(sort->count * sizeof *sort->keys);
    sort->within = pages_allocate(sort->count * sizeof *sort->within);
    if (!sort->keys || !sort->within)
        return error_no_memory(error);
    sort->stripes = lesser(sort->count / STRIPE_ITEMS + 1, runtime_threads());
    return each_stripe(sort, locate_stripe, error);
}

static int add_piece(item_sort *sort, uint64_t key, plan_piece piece, error_report *error)
{
    size_t wanted = sort->count + 1;
    if (array_reserve(&sort->keys, &sort->key_capacity, wanted, sizeof key, error) < 0 ||
        array_reserve(&sort->pieces, &sort->piece_capacity, wanted, sizeof piece, error) < 0)
        return -1;
    sort->keys[sort->count] = key;
    sort->pieces[sort->count++] = piece;
    return 0;
}

/* Cuts the runs where they leave a row of a chunk. */
static int locate_runs(item_sort *sort, error_report *error)
{
    const selection *file = sort->plan->transfer->file;
    const grid_axis *row = &sort->grid.axes[0];
    uint64_t ordinal = 0;
    for (size_t i = 0; i < file->run_count; i++) {
        for (selection_run run = file->runs[i]; run.length > 0;) {
            uint64_t column = run.offset % row->extent;
            uint64_t room = lesser(row->extent - column, row->chunk - column % row->chunk);
            plan_piece piece = {0, (uint32_t)lesser(lesser(room, run.length), UINT32_MAX), ordinal};
            uint64_t key = grid_locate(&sort->grid, run.offset, &piece.within);
            if (add_piece(sort, key, piece, error) < 0)
                return -1;
            run.offset += piece.length;
            run.length -= piece.length;
            ordinal += piece.length;
        }
    }
    return 0;
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static size_t drop_adjacent_repeats(uint64_t *kept, const uint64_t *keys, size_t count)
{
    size_t kept_count = 0;
    for (size_t i = 0; i < count; i++)
        if (kept_count == 0 || kept[kept_count - 1] != keys[i])
            kept[kept_count++] = keys[i];
    return kept_count;
}

/* In a grid much larger than the selection, only the chunks touched get a bin. */
static int choose_bins(item_sort *sort, error_report *error)
{
    sort->bin_count = sort->grid.chunk_count;
    if (sort->grid.chunk_count <= greater(SMALL_GRID, sort->count))
        return 0;
    uint64_t *keys = sort->bin_keys = malloc(sort->count * sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    size_t count = drop_adjacent_repeats(keys, sort->keys, sort->count);
    qsort(keys, count, sizeof *keys, compare_keys);
    sort->bin_count = drop_adjacent_repeats(keys, keys, count);
    for (size_t i = 0; i < sort->count; i++) {
        const uint64_t *bin =
            bsearch(&sort->keys[i], keys, sort->bin_count, sizeof *keys, compare_keys);
        sort->keys[i] = (uint64_t)(bin - keys);
    }
    return 0;
}

uint64_t lists_objects_along(const transfer_plan *plan, unsigned d)
{
    return divide_up(plan->transfer->file->extent[d], plan->array->metadata->object_shape[d]);
}

static plan_bucket make_bucket(const transfer_plan *plan, uint64_t key, size_t first, size_t count)
{
    plan_bucket bucket = {.object = key, .first = first, .count = count, .element_count = count};
    const gather_array *array = plan->array;
    if (array->slot_count == 1)
        return bucket;
    uint64_t position[MAX_RANK] = {0};
    for (unsigned d = array->rank; d-- > 0;) {
        uint64_t along = divide_up(plan->transfer->file->extent[d], array->axes[d].chunk);
        position[d] = key % along;
        key /= along;
    }
    bucket.slot = array_locate(array, position, position);
    bucket.object = 0;
    for (unsigned d = 0; d < array->rank; d++)
        bucket.object = bucket.object * lists_objects_along(plan, d) + position[d];
    return bucket;
}

/* The padding prevents false sharing between two threads' counts. */
static size_t *places_of(const item_sort *sort, size_t stripe)
{
    return sort->next_place + stripe * (sort->bin_count + STRIPE_PADDING);
}

static int count_stripe(void *context, size_t stripe, error_report *error)
{
    (void)error;
    const item_sort *sort = context;
    const uint64_t *keys = sort->keys;
    size_t *counts = places_of(sort, stripe);
    for (size_t i = stripe_start(sort, stripe), end = stripe_start(sort, stripe + 1); i < end; i++)
        counts[keys[i]]++;
    return 0;
}

static int make_buckets(item_sort *sort, error_report *error)
{
    transfer_plan *plan = sort->plan;
    if (sort->bin_count * sort->stripes > sort->count)
        sort->stripes = 1;
    sort->next_place = calloc(sort->stripes * (sort->bin_count + STRIPE_PADDING), sizeof(size_t));
    plan->lists.buckets = malloc(lesser(sort->bin_count, sort->count) * sizeof(plan_bucket));
    if (!sort->next_place || !plan->lists.buckets)
        return error_no_memory(error);
    if (each_stripe(sort, count_stripe, error) < 0)
        return -1;
    plan->task_count = 0;
    for (size_t bin = 0, end = 0; bin < sort->bin_count; bin++) {
        size_t first = end;
        for (size_t stripe = 0; stripe < sort->stripes; stripe++) {
            size_t count = places_of(sort, stripe)[bin];
            places_of(sort, stripe)[bin] = end;
            end += count;
        }
        if (end > first)
            plan->lists.buckets[plan->task_count++] =
                make_bucket(plan, sort->bin_keys ? sort->bin_keys[bin] : bin, first, end - first);
    }
    return 0;
}

static int place_stripe(void *context, size_t stripe, error_report *error)
{
    (void)error;
    const item_sort *sort = context;
    const uint64_t *keys = sort->keys;
    const uint32_t *given = sort->within;
    uint32_t *within = sort->plan->lists.within;
    uint32_t *ordinals = sort->plan->lists.ordinals;
    size_t *places = places_of(sort, stripe);
    for (size_t i = stripe_start(sort, stripe), end = stripe_start(sort, stripe + 1); i < end;
         i++) {
        size_t place = places[keys[i]]++;
        /* Each bin is a stream of stores, and the processor's prefetcher follows only a few. */
        __builtin_prefetch(within + place + PREFETCH_DISTANCE, 1);
        __builtin_prefetch(ordinals + place + PREFETCH_DISTANCE, 1);
        within[place] = given[i];
        ordinals[place] = (uint32_t)i;
    }
    return 0;
}

static int place_points(item_sort *sort, error_report *error)
{
    plan_lists *lists = &sort->plan->lists;
    lists->within = pages_allocate(2 * sort->count * sizeof *lists->within);
    if (!lists->within)
        return error_no_memory(error);
    lists->ordinals = lists->within + sort->count;
    return each_stripe(sort, place_stripe, error);
}

static int place_pieces(const item_sort *sort, error_report *error)
{
    plan_lists *lists = &sort->plan->lists;
    lists->pieces = pages_allocate(sort->count * sizeof *lists->pieces);
    if (!lists->pieces)
        return error_no_memory(error);
    for (size_t i = 0; i < sort->count; i++)
        lists->pieces[sort->next_place[sort->keys[i]]++] = sort->pieces[i];
    for (plan_bucket *bucket = lists->buckets; bucket < lists->buckets + sort->plan->task_count;
         bucket++) {
        bucket->element_count = 0;
        for (size_t i = 0; i < bucket->count; i++)
            bucket->element_count += lists->pieces[bucket->first + i].length;
    }
    return 0;
}

static int compare_buckets(const void *left, const void *right)
{
    const plan_bucket *a = left;
    const plan_bucket *b = right;
    if (a->object != b->object)
        return a->object < b->object ? -1 : 1;
    return (a->slot > b->slot) - (a->slot < b->slot);
}

int lists_split(transfer_plan *plan, error_report *error)
{
    const selection *file = plan->transfer->file;
    bool points = file->form == SELECTION_POINTS;
    item_sort sort = {.plan = plan, .stripes = 1};
    int status = -1;
    plan->may_repeat = points;
    make_grid(plan, &sort.grid);
    if (placement_fit(plan, 1, &file->element_count, &plan->lists.memory_step, error) < 0 ||
        (points ? locate_points(&sort, error) : locate_runs(&sort, error)) < 0)
        goto done;
    if (sort.count == 0) {
        error_format(error, ERROR_INVALID, "the selection is empty");
        goto done;
    }
    if (choose_bins(&sort, error) < 0 || make_buckets(&sort, error) < 0 ||
        (points ? place_points(&sort, error) : place_pieces(&sort, error)) < 0)
        goto done;
    if (plan->array->slot_count > 1)
        qsort(plan->lists.buckets, plan->task_count, sizeof(plan_bucket), compare_buckets);
    status = 0;
done:
    free(sort.keys);
    free(sort.within);
    free(sort.pieces);
    free(sort.bin_keys);
    free(sort.next_place);
    return status;
}
