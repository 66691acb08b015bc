/* Where all four selections are products, each axis is cut into segments that are regular in both
 * the source and memory, and each combination of segments is a pair of hyperslabs. Anything else
 * goes as points. */
#include "vol/dataset/projection.h"

#include "vol/core/report.h"

#include <string.h>
#include <sys/param.h>

enum {
    NO_PARTNER = -1,
    POINTS_AT_ONCE = 1 << 20,
    POINTS_PER_HYPERSLAB = 64 /* which cost about the same */
};

static const uint64_t ABSENT = UINT64_MAX;

static const selection *plain_of(const pattern *selected)
{
    return &selected->held.plain;
}

static bool is_product(const pattern *selected)
{
    return plain_of(selected)->form == SELECTION_PRODUCT;
}

static uint64_t position_at(const pattern *product, unsigned axis, uint64_t ordinal)
{
    return selection_axis_position(&plain_of(product)->axes[axis], ordinal);
}

/* How many of the sorted numbers are less than `limit`. */
static uint64_t count_less(uint64_t (*number_at)(const pattern *, unsigned, uint64_t),
                           const pattern *selected, unsigned axis, uint64_t count, uint64_t limit)
{
    uint64_t low = 0;
    while (low < count) {
        uint64_t middle = low + (count - low) / 2;
        if (number_at(selected, axis, middle) < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static uint64_t run_ordinal(const pattern *runs, unsigned axis, uint64_t index)
{
    (void)axis;
    return runs->before[index];
}

static uint64_t run_offset(const pattern *runs, unsigned axis, uint64_t index)
{
    (void)axis;
    return plain_of(runs)->runs[index].offset;
}

static void locate(const pattern *selected, uint64_t ordinal, hsize_t *point)
{
    const selection *plain = plain_of(selected);
    uint64_t rest = plain->form == SELECTION_POINTS ? plain->points[ordinal] : ordinal;
    if (plain->form == SELECTION_RUNS) {
        uint64_t run = count_less(run_ordinal, selected, 0, plain->run_count, ordinal + 1) - 1;
        rest = plain->runs[run].offset + ordinal - selected->before[run];
    }
    for (unsigned axis = plain->rank; axis-- > 0;) {
        uint64_t size = is_product(selected) ? selected->size[axis] : plain->extent[axis];
        point[axis] = is_product(selected) ? position_at(selected, axis, rest % size) : rest % size;
        rest /= size;
    }
}

static uint64_t row_at(const pattern *selected, unsigned axis, uint64_t ordinal)
{
    hsize_t point[MAX_RANK];
    locate(selected, ordinal, point);
    return point[axis];
}

static uint64_t ordinal_along(const pattern *product, unsigned axis, uint64_t position)
{
    const selection_axis *along = &plain_of(product)->axes[axis];
    uint64_t size = product->size[axis], past = position - along->start;
    if (position < product->first[axis] || position >= product->end[axis])
        return ABSENT;
    if (!along->index)
        return past % along->stride < along->block
                   ? past / along->stride * along->block + past % along->stride
                   : ABSENT;
    uint64_t ordinal = count_less(position_at, product, axis, size, position);
    return along->index[ordinal] == position ? ordinal : ABSENT;
}

static uint64_t ordinal_of(const pattern *sorted, const hsize_t *point)
{
    const selection *plain = plain_of(sorted);
    uint64_t number = 0;
    for (unsigned axis = 0; axis < plain->rank; axis++) {
        uint64_t along =
            is_product(sorted) ? ordinal_along(sorted, axis, point[axis]) : point[axis];
        if (along == ABSENT)
            return ABSENT;
        number = number * (is_product(sorted) ? sorted->size[axis] : plain->extent[axis]) + along;
    }
    if (is_product(sorted))
        return number;
    uint64_t run = count_less(run_offset, sorted, 0, plain->run_count, number + 1);
    if (run-- == 0 || number - plain->runs[run].offset >= plain->runs[run].length)
        return ABSENT;
    return sorted->before[run] + number - plain->runs[run].offset;
}

static void bound_product(pattern *product)
{
    selection *plain = &product->held.plain;
    product->is_sorted = true;
    for (unsigned axis = 0; axis < plain->rank && plain->element_count > 0; axis++) {
        selection_axis *along = &plain->axes[axis];
        if (!along->index && along->count <= 1)
            along->stride = along->block;
        hsize_t *first = &product->first[axis], *end = &product->end[axis];
        *first = position_at(product, axis, 0);
        *end = position_at(product, axis, along->index ? 0 : product->size[axis] - 1) + 1;
        for (uint64_t i = 1; along->index && i < along->count; i++) {
            product->is_sorted &= along->index[i] >= *end;
            *first = MIN(*first, along->index[i]);
            *end = MAX(*end, along->index[i] + 1);
        }
    }
}

int pattern_complete(pattern *selected, error_report *error)
{
    selection *plain = &selected->held.plain;
    if (plain->rank == 0 && plain->element_count > 0)
        selection_set_all(plain, 1, &(uint64_t){1});
    for (unsigned axis = 0; axis < plain->rank; axis++) {
        selected->size[axis] = selection_axis_size(&plain->axes[axis]);
        selected->first[axis] = 0;
        selected->end[axis] = plain->element_count > 0 ? plain->extent[axis] : 0;
    }
    if (is_product(selected))
        bound_product(selected);
    if (plain->form != SELECTION_RUNS)
        return 0;
    if (!(selected->before = calloc(plain->run_count + 1, sizeof *selected->before)))
        return error_no_memory(error);
    for (size_t run = 0; run < plain->run_count; run++)
        selected->before[run + 1] = selected->before[run] + plain->runs[run].length;
    selected->is_sorted = true;
    selected->first[0] = row_at(selected, 0, 0);
    selected->end[0] = row_at(selected, 0, plain->element_count - 1) + 1;
    return 0;
}

void pattern_of_hyperslab(const hyperslab *slab, hsize_t slices, const hsize_t *extent,
                          pattern *selected)
{
    selection *plain = &selected->held.plain;
    selection_set_all(plain, slab->rank, extent);
    plain->element_count = 1;
    for (unsigned axis = 0; axis < slab->rank; axis++) {
        selection_axis *along = &plain->axes[axis];
        *along = (selection_axis){slab->start[axis], slab->stride[axis], slab->count[axis],
                                  slab->block[axis], NULL};
        if (along->block == H5S_UNLIMITED)
            *along = (selection_axis){along->start, 1, H5S_UNLIMITED, 1, NULL};
        selected->size[axis] =
            (int)axis == slab->unlimited_axis ? slices : selection_axis_size(along);
        selected->first[axis] = selected->end[axis] = 0;
        plain->element_count *= selected->size[axis];
    }
    bound_product(selected);
}

void pattern_clear(pattern *selected)
{
    selection_clear(&selected->held);
    free(selected->before);
    selected->before = NULL;
}

/* Ordinals of the file's selection, from `next` up to `end`. */
typedef struct ordinal_range {
    uint64_t next;
    uint64_t end;
} ordinal_range;

/* Those that may lie in the other's box: along an axis of a product, or else of whole elements. */
static ordinal_range candidates(const pattern *file, const pattern *virtual, unsigned axis,
                                bool is_along)
{
    uint64_t count = is_along ? file->size[axis] : plain_of(file)->element_count;
    uint64_t (*number_at)(const pattern *, unsigned, uint64_t) = is_along ? position_at : row_at;
    if (!file->is_sorted)
        return (ordinal_range){0, count};
    return (ordinal_range){count_less(number_at, file, axis, count, virtual->first[axis]),
                           count_less(number_at, file, axis, count, virtual->end[axis])};
}

/* Each moves on to the next that the mapping has too, and gives its ordinal there, or ABSENT. */

static uint64_t next_along(const pattern *file, const pattern *virtual, unsigned axis,
                           ordinal_range *range)
{
    for (; range->next < range->end; range->next++) {
        uint64_t found = ordinal_along(virtual, axis, position_at(file, axis, range->next));
        if (found != ABSENT)
            return found;
    }
    return ABSENT;
}

static uint64_t next_element(const pattern *file, const pattern *virtual, ordinal_range *range)
{
    for (hsize_t point[MAX_RANK]; range->next < range->end; range->next++) {
        locate(file, range->next, point);
        uint64_t found = ordinal_of(virtual, point);
        if (found != ABSENT)
            return found;
    }
    return ABSENT;
}

bool patterns_meet(const pattern *file, const pattern *virtual)
{
    bool are_products = is_product(file) && is_product(virtual);
    for (unsigned axis = 0; axis < (are_products ? plain_of(file)->rank : 1); axis++) {
        ordinal_range range = candidates(file, virtual, axis, are_products);
        if ((are_products ? next_along(file, virtual, axis, &range)
                          : next_element(file, virtual, &range)) == ABSENT)
            return false;
    }
    return true;
}

static hid_t create_space(const pattern *selected)
{
    return H5Screate_simple((int)plain_of(selected)->rank, plain_of(selected)->extent, NULL);
}

/* Passes on the space if the selection was made. */
static hid_t keep_if(hid_t space, herr_t status)
{
    if (status >= 0)
        return space;
    report_close_keeping_errors(space);
    return H5I_INVALID_HID;
}

static bool is_left_out(const projection *job, const hsize_t *point)
{
    const selection *source = plain_of(job->source);
    for (unsigned axis = 0; job->is_clipped && axis < source->rank; axis++)
        if (point[axis] >= source->extent[axis])
            return true;
    return false;
}

static hid_t space_of_points(const pattern *selected, size_t count, const hsize_t *points)
{
    hid_t space = create_space(selected);
    return keep_if(space, H5Sselect_elements(space, H5S_SELECT_SET, count, points));
}

static int project_points(const projection *job, error_report *error)
{
    ordinal_range range = candidates(job->file, job->virtual, 0, false);
    size_t room = MIN(range.end - range.next, POINTS_AT_ONCE);
    unsigned source_rank = plain_of(job->source)->rank, memory_rank = plain_of(job->memory)->rank;
    hsize_t *source = calloc(room + 1, (source_rank + memory_rank) * sizeof *source);
    int status = source ? 0 : error_no_memory(error);
    while (status == 0 && range.next < range.end) {
        hsize_t *memory = source + room * source_rank;
        size_t count = 0;
        for (uint64_t found;
             count < room && (found = next_element(job->file, job->virtual, &range)) != ABSENT;
             range.next++) {
            locate(job->source, found, source + count * source_rank);
            locate(job->memory, range.next, memory + count * memory_rank);
            count += !is_left_out(job, source + count * source_rank);
        }
        if (count > 0)
            status = job->take(job->context, space_of_points(job->source, count, source),
                               space_of_points(job->memory, count, memory), count, error);
    }
    free(source);
    return status;
}

/* Blocks along one axis. Each pair has the source's value, and then that of memory. */
typedef struct segment {
    uint64_t ordinal[2];
    uint64_t start[2];
    uint64_t stride[2];
    uint64_t count;
    uint64_t block;
} segment;

typedef struct cut_axis {
    uint64_t weight[2]; /* the ordinals that one step passes */
    int partner[2]; /* the axis that steps with it. Without both, each segment is one position. */
    segment *segments;
    size_t count;
    size_t capacity;
    uint64_t positions;
} cut_axis;

static uint64_t weight_of(const pattern *product, unsigned axis)
{
    uint64_t weight = 1;
    while (++axis < plain_of(product)->rank)
        weight *= product->size[axis];
    return weight;
}

static int partner_of(const pattern *product, unsigned axis, const pattern *other)
{
    for (unsigned found = 0; found < plain_of(other)->rank; found++)
        if (other->size[found] == product->size[axis] &&
            weight_of(other, found) == weight_of(product, axis))
            return (int)found;
    return NO_PARTNER;
}

/* How many adjacent positions begin at an ordinal. */
static uint64_t adjacent(const pattern *product, unsigned axis, uint64_t ordinal)
{
    const selection_axis *along = &plain_of(product)->axes[axis];
    uint64_t rest = product->size[axis] - ordinal;
    if (along->index)
        return 1;
    return along->stride == along->block ? rest : MIN(rest, along->block - ordinal % along->block);
}

/* Whether a single block is the segment's next, which then takes it. */
static bool extend(segment *last, const segment *next)
{
    uint64_t stride[2];
    for (int side = 0; side < 2; side++) {
        uint64_t previous = last->start[side] + (last->count - 1) * last->stride[side];
        stride[side] = next->start[side] - previous;
        if (next->block != last->block || next->start[side] < previous + last->block ||
            (last->count > 1 && stride[side] != last->stride[side]))
            return false;
    }
    memcpy(last->stride, stride, sizeof stride);
    last->count++;
    return true;
}

static int cut(const projection *job, unsigned axis, cut_axis *along, error_report *error)
{
    const pattern *from[] = {job->virtual, job->file}, *to[] = {job->source, job->memory};
    for (int side = 0; side < 2; side++) {
        along->weight[side] = weight_of(from[side], axis);
        along->partner[side] = partner_of(from[side], axis, to[side]);
    }
    bool has_partners = along->partner[0] != NO_PARTNER && along->partner[1] != NO_PARTNER;
    ordinal_range range = candidates(job->file, job->virtual, axis, true);
    for (uint64_t found; (found = next_along(job->file, job->virtual, axis, &range)) != ABSENT;) {
        segment next = {
            {found, range.next}, .stride = {1, 1}, .count = 1, .block = has_partners ? ABSENT : 1};
        for (int side = 0; has_partners && side < 2; side++) {
            unsigned partner = (unsigned)along->partner[side];
            next.start[side] = position_at(to[side], partner, next.ordinal[side]);
            next.block = MIN(next.block, adjacent(from[side], axis, next.ordinal[side]));
            next.block = MIN(next.block, adjacent(to[side], partner, next.ordinal[side]));
        }
        range.next += next.block;
        if (has_partners && job->is_clipped) {
            uint64_t length = plain_of(job->source)->extent[along->partner[0]];
            next.block = MIN(next.block, length - MIN(length, next.start[0]));
        }
        along->positions += next.block;
        if (next.block == 0 ||
            (has_partners && along->count > 0 && extend(&along->segments[along->count - 1], &next)))
            continue;
        if (array_reserve(&along->segments, &along->capacity, along->count + 1, sizeof next,
                          error) < 0)
            return -1;
        along->segments[along->count++] = next;
    }
    return 0;
}

static int take_combination(const projection *job, const cut_axis *axes, uint64_t number,
                            error_report *error)
{
    const pattern *to[] = {job->source, job->memory};
    hyperslab slabs[2];
    hid_t spaces[2];
    uint64_t ordinal[2] = {0}, count = 1;
    for (int side = 0; side < 2; side++)
        for (unsigned axis = 0; axis < plain_of(to[side])->rank; axis++)
            slabs[side].stride[axis] = slabs[side].count[axis] = slabs[side].block[axis] = 1;
    for (unsigned axis = plain_of(job->file)->rank; axis-- > 0; number /= axes[axis].count) {
        const segment *chosen = &axes[axis].segments[number % axes[axis].count];
        count *= chosen->count * chosen->block;
        for (int side = 0; side < 2; side++) {
            int partner = axes[axis].partner[side];
            ordinal[side] += chosen->ordinal[side] * axes[axis].weight[side];
            if (chosen->count * chosen->block == 1)
                continue;
            slabs[side].stride[partner] = chosen->stride[side];
            slabs[side].count[partner] = chosen->count;
            slabs[side].block[partner] = chosen->block;
        }
    }
    for (int side = 0; side < 2; side++)
        locate(to[side], ordinal[side], slabs[side].start);
    if (is_left_out(job, slabs[0].start))
        return 0;
    for (int side = 0; side < 2; side++) {
        spaces[side] = create_space(to[side]);
        spaces[side] =
            keep_if(spaces[side], hyperslab_select(spaces[side], H5S_SELECT_SET, &slabs[side]));
    }
    return job->take(job->context, spaces[0], spaces[1], count, error);
}

int projection_run(const projection *job, error_report *error)
{
    if (!is_product(job->file) || !is_product(job->memory) || !is_product(job->virtual) ||
        !is_product(job->source))
        return project_points(job, error);
    cut_axis axes[MAX_RANK] = {0};
    unsigned rank = plain_of(job->file)->rank;
    uint64_t combinations = 1, elements = 1;
    int status = 0;
    for (unsigned axis = 0; axis < rank && status == 0; axis++) {
        status = cut(job, axis, &axes[axis], error);
        combinations *= axes[axis].count;
        elements *= axes[axis].positions;
    }
    if (status == 0 && combinations > POINTS_PER_HYPERSLAB &&
        elements / combinations < POINTS_PER_HYPERSLAB)
        status = project_points(job, error);
    else
        for (uint64_t number = 0; number < combinations && status == 0; number++)
            status = take_combination(job, axes, number, error);
    for (unsigned axis = 0; axis < rank; axis++)
        free(axes[axis].segments);
    return status;
}
