#include "storage/gather/selection.h"

#include <stdbool.h>

void selection_set_all(selection *selected, unsigned rank, const uint64_t *extent)
{
    selected->form = SELECTION_PRODUCT;
    selected->rank = rank;
    selected->element_count = 1;
    selected->runs = NULL;
    selected->run_count = 0;
    selected->points = NULL;
    for (unsigned d = 0; d < rank; d++) {
        selected->extent[d] = extent[d];
        selected->axes[d] = (selection_axis){.stride = 1, .count = extent[d], .block = 1};
        selected->element_count *= extent[d];
    }
}

static bool is_evenly_spaced(const uint64_t *index, uint64_t count)
{
    for (uint64_t i = 1; i < count; i++)
        if (index[i] <= index[i - 1] || index[i] - index[i - 1] != index[1] - index[0])
            return false;
    return count > 0;
}

selection_axis selection_axis_simplify(const selection_axis *axis)
{
    const uint64_t *index = axis->index;
    if (index && is_evenly_spaced(index, axis->count)) {
        uint64_t stride = axis->count > 1 ? index[1] - index[0] : 1;
        return (selection_axis){index[0], stride, axis->count, 1, NULL};
    }
    if (!index && (axis->count == 1 || axis->stride == axis->block))
        return (selection_axis){axis->start, 1, axis->count * axis->block, 1, NULL};
    return *axis;
}
