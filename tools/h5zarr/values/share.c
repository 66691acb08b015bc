#include "values/share.h"

#include "core/peers.h"
#include "core/progress.h"
#include "vol/core/id.h"

#include <stdlib.h>
#include <sys/param.h>

typedef enum region_state {
    REGION_DUE,
    REGION_NOT_DUE,
    REGION_MIXED
} region_state;

/* Of the cell that holds an element. */
static uint64_t number_of(const dataset_share *share, const hsize_t *cell, const hsize_t *element)
{
    uint64_t number = 0;
    for (unsigned axis = 0; axis < share->whole.rank; axis++)
        number =
            number * howmany(share->whole.shape[axis], cell[axis]) + element[axis] / cell[axis];
    return number;
}

static uint64_t last_number_of(const dataset_share *share, const hsize_t *cell,
                               const dataset_block *region)
{
    hsize_t last[MAX_RANK];
    for (unsigned axis = 0; axis < share->whole.rank; axis++)
        last[axis] = region->start[axis] + region->shape[axis] - 1;
    return number_of(share, cell, last);
}

static int note_finished(void *context, const uint64_t *position, uint64_t size,
                         error_report *error)
{
    (void)size;
    dataset_share *share = context;
    hsize_t element[MAX_RANK];
    for (unsigned axis = 0; axis < share->whole.rank; axis++)
        if ((element[axis] = position[axis] * share->chunk[axis]) >= share->whole.shape[axis])
            return 0;
    if (array_reserve(&share->finished, &share->finished_capacity, share->finished_count + 1,
                      sizeof *share->finished, error) < 0)
        return -1;
    share->finished[share->finished_count++] = number_of(share, share->chunk, element);
    return 0;
}

/* A bool that is neither 0 nor 1 changes the array's type, so rank 0 must see every one. */
static int holds_bools(const zarr_type *type, bool *holds, error_report *error)
{
    uint8_t *element = malloc(type->size + 1);
    if (!element)
        return error_no_memory(error);
    *holds =
        type->size > 0 &&
        !zarr_bools_are_valid(type, (byte_view){memset(element, 0xff, type->size), type->size});
    free(element);
    return 0;
}

static uint64_t boundary(uint64_t count, uint64_t part)
{
    return count / peers_count() * part + count % peers_count() * part / peers_count();
}

int share_of_store(dataset_share *share, hid_t copy, kv_store *store, size_t number, bool resumes,
                   error_report *error)
{
    model_object *dataset = handle_of_id(copy)->object;
    const zarr_array *array = model_dataset_metadata(dataset);
    bool has_bools = false;
    gather_array *chunks;
    /* What cannot be divided is written by rank 0, in every run. */
    share->is_nothing = peers_rank() > 0;
    if (!model_dataset_divert(dataset, store) || block_elements(&share->whole) == 0)
        return 0;
    if (holds_bools(&array->type, &has_bools, error) < 0)
        return -1;
    hsize_t chunk[MAX_RANK];
    memcpy(chunk, array->chunk_shape, sizeof chunk);
    if (has_bools || block_count(&share->whole, chunk) > (double)INT64_MAX)
        return 0;

    share_of_blocks(share, chunk, 0);
    memcpy(share->object, array->object_shape, sizeof share->object);
    uint64_t count = last_number_of(share, share->object, &share->whole) + 1;
    uint64_t part = (peers_rank() + number) % peers_count();
    share->first_object = boundary(count, part);
    share->end_object = boundary(count, part + 1);
    if (resumes && (model_dataset_chunks(dataset, false, &chunks, error) < 0 ||
                    gather_visit_chunks(chunks, note_finished, share, error) < 0))
        return -1;
    return 0;
}

void share_of_blocks(dataset_share *share, const hsize_t *shape, uint64_t count)
{
    share->has_grid = true;
    for (unsigned axis = 0; axis < share->whole.rank; axis++)
        share->chunk[axis] = share->object[axis] = MAX(shape[axis], 1);
    share->end_object = UINT64_MAX;
    share->finished_below = count;
}

void share_count_block(dataset_share *share, const dataset_block *block)
{
    dataset_block cell = block_first(block, share->chunk);
    do
        share->finished_below +=
            number_of(share, share->chunk, cell.start) == share->finished_below;
    while (block_next(block, share->chunk, &cell));
}

void share_free(dataset_share *share)
{
    free(share->finished);
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static bool is_finished(const dataset_share *share, const dataset_block *cell)
{
    uint64_t number = number_of(share, share->chunk, cell->start);
    return number < share->finished_below ||
           (share->finished_count > 0 && bsearch(&number, share->finished, share->finished_count,
                                                 sizeof number, compare_numbers));
}

static region_state state_of(const dataset_share *share, const dataset_block *region)
{
    if (!share->has_grid)
        return share->is_nothing ? REGION_NOT_DUE : REGION_DUE;
    uint64_t first = number_of(share, share->object, region->start);
    uint64_t last = last_number_of(share, share->object, region);
    if (last < share->first_object || first >= share->end_object)
        return REGION_NOT_DUE;
    if (first < share->first_object || last >= share->end_object)
        return REGION_MIXED;
    if (share->finished_count == 0 &&
        number_of(share, share->chunk, region->start) >= share->finished_below)
        return REGION_DUE;
    dataset_block cell = block_first(region, share->chunk);
    bool is_first_finished = is_finished(share, &cell);
    while (block_next(region, share->chunk, &cell))
        if (is_finished(share, &cell) != is_first_finished)
            return REGION_MIXED;
    return is_first_finished ? REGION_NOT_DUE : REGION_DUE;
}

/* A sparse dataset counts as a whole, at its end. */
static void pass_over(const dataset_share *share, const dataset_block *region)
{
    progress_add(block_elements(region) * share->element_size);
}

bool share_has_chunks(const dataset_share *share)
{
    return share && share->has_grid;
}

bool share_wants(const dataset_share *share, const dataset_block *region)
{
    if (!share || state_of(share, region) != REGION_NOT_DUE)
        return true;
    pass_over(share, region);
    return false;
}

typedef struct shared_walk {
    dataset_share *share;
    const block_walk *walk;
} shared_walk;

static int visit(const shared_walk *shared, const dataset_block *block, error_report *error)
{
    const block_walk *walk = shared->walk;
    dataset_share *share = shared->share;
    if (block_buffer_reset(walk->buffer, block, error) < 0 ||
        walk->read(walk->context, walk->buffer, error) < 0)
        return -1;
    share->has_written = true;
    if (walk->use(walk->context, walk->buffer, error) < 0)
        return -1;
    return share->after_block(share->context, walk, block, error);
}

/* The slowest axis along which the region has several cells, or its rank. */
static unsigned axis_to_cut(const dataset_block *region, const hsize_t *cell)
{
    unsigned axis = 0;
    while (axis < region->rank &&
           region->start[axis] % cell[axis] + region->shape[axis] <= cell[axis])
        axis++;
    return axis;
}

/* A mixed region is cut into slices of one cell, and neighbours that are alike stay together. */
static int visit_due(const shared_walk *shared, const dataset_block *region, region_state state,
                     error_report *error)
{
    const dataset_share *share = shared->share;
    if (state == REGION_NOT_DUE && !shared->walk->written_in)
        pass_over(share, region);
    if (state != REGION_MIXED)
        return state == REGION_DUE ? visit(shared, region, error) : 0;

    const hsize_t *cell =
        axis_to_cut(region, share->object) < region->rank ? share->object : share->chunk;
    unsigned axis = axis_to_cut(region, cell);
    dataset_block run = *region, slice = *region;
    run.shape[axis] = 0;
    for (hsize_t end = region->start[axis] + region->shape[axis]; slice.start[axis] < end;
         slice.start[axis] += slice.shape[axis]) {
        slice.shape[axis] =
            MIN(cell[axis] - slice.start[axis] % cell[axis], end - slice.start[axis]);
        region_state next = state_of(share, &slice);
        if (next == state && state != REGION_MIXED) {
            run.shape[axis] += slice.shape[axis];
            continue;
        }
        if (run.shape[axis] > 0 && visit_due(shared, &run, state, error) < 0)
            return -1;
        run = slice;
        state = next;
    }
    return visit_due(shared, &run, state, error);
}

static int read_nothing(void *context, const block_buffer *buffer, error_report *error)
{
    (void)context, (void)buffer, (void)error;
    return 0;
}

static int visit_written(void *context, const block_buffer *buffer, error_report *error)
{
    const shared_walk *shared = context;
    const dataset_block block = buffer->block;
    return visit_due(shared, &block, state_of(shared->share, &block), error);
}

static bool holds_whole_chunks(const dataset_share *share, const block_walk *walk)
{
    const hsize_t *shape = walk->shape;
    for (unsigned axis = 0; share->has_grid && axis < share->whole.rank; axis++)
        if (shape[axis] % share->chunk[axis] != 0 && shape[axis] < walk->region.shape[axis])
            return false;
    return true;
}

int share_walk(dataset_share *share, const block_walk *walk, error_report *error)
{
    if (!share)
        return block_walk_run(walk, error);
    shared_walk shared = {share, walk};
    /* A chunk that several blocks meet in may have been stored between them. */
    if (!holds_whole_chunks(share, walk))
        share->finished_count = 0;
    if (walk->written_in) {
        block_walk sparse = *walk;
        sparse.read = read_nothing;
        sparse.use = visit_written;
        sparse.context = &shared;
        return block_walk_run(&sparse, error);
    }
    dataset_block block = block_first(&walk->region, walk->shape);
    do {
        if (visit_due(&shared, &block, state_of(share, &block), error) < 0)
            return -1;
    } while (block_next(&walk->region, walk->shape, &block));
    return 0;
}
