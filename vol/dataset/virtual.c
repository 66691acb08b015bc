/* The geometry of mappings. A slice is one selected position of an unlimited axis. */
#include "vol/dataset/virtual.h"

#include "vol/core/id.h"
#include "vol/core/report.h"
#include "vol/dataset/dataset.h"
#include "vol/translate/selection/space.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* A name may lead to one file whatever its number. */
    MOST_NUMBERED_SOURCES = 1 << 20,
    /* A numbered source that is missing shows by one that comes this soon after it. */
    LONGEST_NOTICED_GAP = 32
};

static const hsize_t ORIGIN[MAX_RANK];

static hsize_t slices_within(const hyperslab *slab, hsize_t length)
{
    int axis = slab->unlimited_axis;
    hsize_t rest = length - MIN(length, slab->start[axis]);
    hsize_t stride = slab->stride[axis], block = slab->block[axis];
    return block == H5S_UNLIMITED ? rest : rest / stride * block + MIN(rest % stride, block);
}

/* The view of the first missing element includes the gap that follows a whole block. */
static hsize_t length_for(const hyperslab *slab, hsize_t slices, H5D_vds_view_t view)
{
    int axis = slab->unlimited_axis;
    hsize_t start = slab->start[axis], stride = slab->stride[axis], block = slab->block[axis];
    if (view == H5D_VDS_FIRST_MISSING)
        return start + slices / block * stride + slices % block;
    return slices == 0 ? 0 : start + (slices - 1) / block * stride + (slices - 1) % block + 1;
}

static int check_rank(const hyperslab *slab, unsigned rank, error_report *error)
{
    if (slab->rank == rank)
        return 0;
    return error_set(error, ERROR_INVALID, "a mapping has %u axes, and its source %u", slab->rank,
                     rank);
}

/* A limited selection. One hyperslab may reach past the extent, and a union may not. */
static int select_listed(const char *slabs, const model_space *space, pattern *selected,
                         error_report *error)
{
    hyperslab slab;
    hid_t id = 0;
    const char *rest = slabs;
    if (slabs && hyperslab_read(&rest, &slab) && !*rest) {
        if (check_rank(&slab, space->rank, error) < 0)
            return -1;
        pattern_of_hyperslab(&slab, 0, space->extent, selected);
        return 0;
    }
    int status =
        slabs && (space_to_hdf5(space, &id, error) < 0 || mapping_select(id, slabs, error) < 0)
            ? -1
            : selection_of_file(slabs ? id : H5S_ALL, H5P_DEFAULT, space, &selected->held, error);
    id_close(id);
    return status < 0 ? -1 : pattern_complete(selected, error);
}

static hsize_t slices_in_space(const hyperslab *slab, const model_space *space)
{
    return slab->unlimited_axis == LIMITED
               ? 0
               : slices_within(slab, space->extent[slab->unlimited_axis]);
}

int virtual_select(const dataset_sources *sources, const virtual_part *part, pattern *virtual,
                   error_report *error)
{
    const model_space *space = &sources->space;
    if (!part->has_slab)
        return select_listed(mapping_selection(part->mapping, "virtual"), space, virtual, error);
    pattern_of_hyperslab(&part->slab, slices_in_space(&part->slab, space), space->extent, virtual);
    return 0;
}

int virtual_select_source(const dataset_sources *sources, const virtual_part *part,
                          const model_space *space, pattern *virtual, pattern *source,
                          error_report *error)
{
    hyperslab from;
    if (part->has_slab && mapping_read_unlimited(part->mapping, "source", &from)) {
        if (check_rank(&from, space->rank, error) < 0)
            return -1;
        hsize_t slices =
            MIN(slices_in_space(&part->slab, &sources->space), slices_in_space(&from, space));
        pattern_of_hyperslab(&part->slab, slices, sources->space.extent, virtual);
        pattern_of_hyperslab(&from, slices, space->extent, source);
    } else if (select_listed(mapping_selection(part->mapping, "source"), space, source, error) <
               0) {
        return -1;
    }
    if (source->held.plain.element_count == virtual->held.plain.element_count)
        return 0;
    return error_set(error, ERROR_INVALID, "a source has another size than its mapping says");
}

static int open_one_more(dataset_sources *sources, const json *mapping, hsize_t number,
                         bool is_needed, vol_handle **source, error_report *error)
{
    if (sources_are_many(sources))
        sources_close(sources);
    int status = sources_open(sources, mapping, number, is_needed, source, error);
    return sources_are_left_to_hdf5(sources) ? 0 : status;
}

/* `count` is one past the last that exists, with no more than the gap missing in a row. */
static int count_numbered(dataset_sources *sources, const json *mapping, hsize_t *count,
                          error_report *error)
{
    hsize_t found = *count == H5S_UNLIMITED ? 0 : *count;
    for (hsize_t number = found; number - found <= sources->gap; number++) {
        vol_handle *source;
        if (number == MOST_NUMBERED_SOURCES)
            return error_set(error, ERROR_UNSUPPORTED, "a mapping has over %d numbered sources",
                             MOST_NUMBERED_SOURCES);
        if (open_one_more(sources, mapping, number, number == 0, &source, error) < 0)
            return -1;
        if (source)
            found = number + 1;
    }
    *count = found;
    return 0;
}

static int measure_mapping(dataset_sources *sources, const json *mapping, const hyperslab *slab,
                           hsize_t *count, hsize_t *length, error_report *error)
{
    hyperslab from;
    vol_handle *source;
    model_space space;
    *length = 0;
    if (!mapping_read_unlimited(mapping, "source", &from)) {
        if (count_numbered(sources, mapping, count, error) < 0)
            return -1;
        if (*count > 0)
            *length = length_for(slab, *count * slab->block[slab->unlimited_axis], sources->view);
        return 0;
    }
    if (open_one_more(sources, mapping, 0, true, &source, error) < 0)
        return -1;
    if (!source)
        return 0;
    if (sources_get_space(source, &space, error) < 0 || check_rank(&from, space.rank, error) < 0)
        return -1;
    *length =
        length_for(slab, slices_within(&from, space.extent[from.unlimited_axis]), sources->view);
    return 0;
}

/* What the limited axes of all mappings need. */
static hsize_t least_length(const dataset_sources *sources, unsigned axis)
{
    hsize_t least = 0;
    for (size_t index = 0; index < sources->count; index++) {
        hsize_t end = sources_bounds(sources, index)[sources->space.rank + axis];
        least = end == H5S_UNLIMITED ? least : MAX(least, end);
    }
    return least;
}

/* Numbered sources are not known until they are counted. */
static void open_unlimited_ahead(dataset_sources *sources)
{
    hyperslab from;
    for (size_t index = 0; index < sources->count; index++)
        if (mapping_read_unlimited(sources->mappings[index], "source", &from))
            sources_expect(sources, sources->mappings[index], 0);
    sources_open_expected(sources);
}

int virtual_measure(dataset_sources *sources, error_report *error)
{
    if (sources->is_unlimited && origin_may_lead_to_urls(&sources->origin))
        open_unlimited_ahead(sources);
    model_space space = sources->space;
    bool is_measured[MAX_RANK] = {0}, takes_least = sources->view == H5D_VDS_FIRST_MISSING;
    for (size_t index = 0; sources->is_unlimited && index < sources->count; index++) {
        const json *mapping = sources->mappings[index];
        hsize_t length, *count = &sources_bounds(sources, index)[2 * (size_t)space.rank];
        hyperslab slab;
        if (!mapping_read_unlimited(mapping, "virtual", &slab))
            continue;
        if (measure_mapping(sources, mapping, &slab, count, &length, error) < 0)
            return -1;
        hsize_t *extent = &space.extent[slab.unlimited_axis];
        if (!is_measured[slab.unlimited_axis] ||
            (takes_least ? length < *extent : length > *extent))
            *extent = length;
        is_measured[slab.unlimited_axis] = true;
    }
    for (unsigned axis = 0; axis < space.rank; axis++) {
        if (is_measured[axis])
            space.extent[axis] = MAX(space.extent[axis], least_length(sources, axis));
        if (space.extent[axis] > MIN(space.maximum[axis], INT64_MAX))
            return error_set(error, ERROR_INVALID, "its sources pass the maximal size of axis %u",
                             axis);
    }
    sources->space = space;
    sources_end_call(sources);
    return 0;
}

int virtual_check_extent(const dataset_sources *sources, const hsize_t *extent, error_report *error)
{
    for (unsigned axis = 0; axis < sources->space.rank; axis++)
        if (extent[axis] < least_length(sources, axis))
            return error_set(error, ERROR_INVALID, "axis %u would be too short for its mappings",
                             axis);
    return 0;
}

static int visit_numbered(virtual_part *part, hsize_t count, const hsize_t *first,
                          const hsize_t *end, part_visitor visit, void *context,
                          error_report *error)
{
    hyperslab *slab = &part->slab;
    const hyperslab all = *slab;
    int axis = all.unlimited_axis, status = 0;
    hsize_t block = all.block[axis];
    if (block == H5S_UNLIMITED)
        return error_set(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
    slab->unlimited_axis = LIMITED;
    slab->count[axis] = 1;
    hsize_t past = howmany(slices_within(&all, end[axis]), block);
    for (hsize_t number = slices_within(&all, first[axis]) / block; number < past && status == 0;
         number++) {
        slab->start[axis] = all.start[axis] + number * all.stride[axis];
        part->number = number;
        part->is_counted = number < count;
        status = visit(context, part, error);
    }
    return status;
}

static bool overlaps(const hsize_t *bounds, unsigned rank, const hsize_t *first, const hsize_t *end)
{
    for (unsigned axis = 0; axis < rank; axis++)
        if (bounds[axis] >= end[axis] || bounds[rank + axis] <= first[axis])
            return false;
    return true;
}

int virtual_visit(const dataset_sources *sources, const hsize_t *first, const hsize_t *end,
                  part_visitor visit, void *context, error_report *error)
{
    unsigned rank = sources->space.rank;
    int status = 0;
    for (size_t index = 0; index < sources->count && status == 0; index++) {
        const hsize_t *bounds = sources_bounds(sources, index);
        if (!overlaps(bounds, rank, first, end))
            continue;
        hyperslab from;
        virtual_part part = {sources->mappings[index], .is_counted = true};
        part.has_slab = mapping_read_unlimited(part.mapping, "virtual", &part.slab);
        status =
            part.has_slab && !mapping_read_unlimited(part.mapping, "source", &from)
                ? visit_numbered(&part, bounds[2 * (size_t)rank], first, end, visit, context, error)
                : visit(context, &part, error);
    }
    return status;
}

typedef struct part_filter {
    dataset_sources *sources;
    const pattern *file;
} part_filter;

static int expect_part(void *context, const virtual_part *part, error_report *error)
{
    const part_filter *filter = context;
    pattern virtual = {0};
    if (part->is_counted &&
        (!filter->file ||
         (virtual_select(filter->sources, part, &virtual, error) == 0 &&
          virtual.held.plain.element_count > 0 && patterns_meet(filter->file, &virtual))))
        sources_expect(filter->sources, part->mapping, part->number);
    pattern_clear(&virtual);
    return 0;
}

void virtual_open_ahead(dataset_sources *sources, const pattern *file)
{
    error_report unused;
    if (!origin_may_lead_to_urls(&sources->origin))
        return;
    (void)!virtual_visit(sources, file ? file->first : ORIGIN,
                         file ? file->end : sources->space.extent, expect_part,
                         &(part_filter){sources, file}, &unused);
    sources_open_expected(sources);
}

static int open_part(void *context, const virtual_part *part, error_report *error)
{
    vol_handle *source;
    return open_one_more(context, part->mapping, part->number, true, &source, error);
}

static int open_all(dataset_sources *sources, error_report *error);

static int open_part_and_below(void *context, const virtual_part *part, error_report *error)
{
    dataset_sources *sources = context;
    vol_handle *source;
    if (open_one_more(sources, part->mapping, part->number, true, &source, error) < 0)
        return -1;
    return source && source->sources && source->sources->open.count == 0
               ? open_all(source->sources, error)
               : 0;
}

static int open_all(dataset_sources *sources, error_report *error)
{
    if (virtual_measure(sources, error) < 0)
        return -1;
    virtual_open_ahead(sources, NULL);
    return virtual_visit(sources, ORIGIN, sources->space.extent, open_part_and_below, sources,
                         error);
}

int virtual_look_for_stores(dataset_sources *sources, const hsize_t *first, const hsize_t *end,
                            error_report *error)
{
    return virtual_visit(sources, first, end, open_part, sources, error);
}

int dataset_list_files(hid_t dataset, json *files, error_report *error)
{
    vol_handle *handle = handle_of_id(dataset);
    dataset_sources *sources = NULL;
    if (handle)
        sources_release(handle);
    if (handle && sources_of(handle, &sources, error) < 0)
        return -1;
    if (!sources)
        return 0;
    sources->origin.opened = files;
    sources->gap = LONGEST_NOTICED_GAP;
    int status = open_all(sources, error);
    sources_release(handle);
    return status;
}
