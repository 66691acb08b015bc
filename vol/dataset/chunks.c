#include "vol/dataset/chunks.h"

#include "vol/dataset/layout.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>

int chunks_grid(const model_object *dataset, chunk_grid *grid, error_report *error)
{
    const model_space *space = model_dataset_space(dataset);
    *grid = (chunk_grid){.rank = space->rank, .chunk_elements = 1};
    if (!dataset_chunk_shape(dataset, grid->shape))
        return error_set(error, ERROR_INVALID, "not a chunked dataset");
    for (unsigned axis = 0; axis < grid->rank; axis++) {
        grid->extent[axis] = space->extent[axis];
        if (grid->shape[axis] == 0 ||
            __builtin_mul_overflow(grid->chunk_elements, grid->shape[axis],
                                   &grid->chunk_elements) ||
            grid->chunk_elements > MAX_CHUNK_SIZE / model_object_type(dataset)->size)
            return error_set(error, ERROR_CORRUPT, "the chunks are empty, or larger than 4 GiB");
    }
    return space_check(space, error);
}

static uint64_t chunks_along(const chunk_grid *grid, unsigned axis)
{
    return grid->extent[axis] ? (grid->extent[axis] - 1) / grid->shape[axis] + 1 : 0;
}

static uint64_t grid_chunk_count(const chunk_grid *grid)
{
    uint64_t count = 1;
    for (unsigned axis = 0; axis < grid->rank; axis++)
        count *= chunks_along(grid, axis);
    return count;
}

void grid_offset(const chunk_grid *grid, uint64_t number, hsize_t *offset)
{
    for (unsigned axis = grid->rank; axis-- > 0;) {
        uint64_t along = chunks_along(grid, axis);
        offset[axis] = along ? number % along * grid->shape[axis] : 0;
        number = along ? number / along : 0;
    }
}

void grid_clip(const chunk_grid *grid, const hsize_t *offset, hsize_t *count)
{
    for (unsigned axis = 0; axis < grid->rank; axis++) {
        hsize_t rest = offset[axis] < grid->extent[axis] ? grid->extent[axis] - offset[axis] : 0;
        count[axis] = rest < grid->shape[axis] ? rest : grid->shape[axis];
    }
}

static int visit_stored(model_object *dataset, gather_visitor visit, void *context,
                        error_report *error)
{
    gather_array *stored;
    if (value_count(model_dataset_space(dataset)) == 0)
        return 0;
    if (model_dataset_chunks(dataset, false, &stored, error) < 0)
        return -1;
    return gather_visit_chunks(stored, visit, context, error);
}

/* Adds every chunk from `first` to `last`, which are positions in the grid. */
static int add_box(const chunk_grid *grid, const uint64_t *first, const uint64_t *last,
                   chunk_list *list, error_report *error)
{
    uint64_t count = 1;
    for (unsigned axis = 0; axis < grid->rank; axis++)
        count *= last[axis] - first[axis] + 1;
    if (array_reserve(&list->numbers, &list->capacity, list->count + count, sizeof *list->numbers,
                      error) < 0)
        return -1;

    for (uint64_t i = 0; i < count; i++) {
        uint64_t rest = i, number = 0, weight = 1;
        for (unsigned axis = grid->rank; axis-- > 0;) {
            uint64_t length = last[axis] - first[axis] + 1;
            number += (first[axis] + rest % length) * weight;
            rest /= length;
            weight *= chunks_along(grid, axis);
        }
        list->numbers[list->count++] = number;
    }
    return 0;
}

typedef struct listing {
    const chunk_grid *grid;
    const uint64_t *stored_shape;
    chunk_list *list;
} listing;

static int add_overlapping(void *context, const uint64_t *position, uint64_t encoded_size,
                           error_report *error)
{
    (void)encoded_size;
    const listing *self = context;
    const chunk_grid *grid = self->grid;
    uint64_t first[MAX_RANK], last[MAX_RANK];
    for (unsigned axis = 0; axis < grid->rank; axis++) {
        uint64_t start = position[axis] * self->stored_shape[axis];
        /* A netCDF variable may be shorter than its array. */
        if (start >= grid->extent[axis])
            return 0;
        uint64_t rest = grid->extent[axis] - start;
        uint64_t length = rest < self->stored_shape[axis] ? rest : self->stored_shape[axis];
        first[axis] = start / grid->shape[axis];
        last[axis] = (start + length - 1) / grid->shape[axis];
    }
    return add_box(grid, first, last, self->list, error);
}

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static void sort_without_repeats(chunk_list *list)
{
    if (list->count == 0)
        return;
    qsort(list->numbers, list->count, sizeof *list->numbers, compare_numbers);
    size_t kept = 1;
    for (size_t i = 1; i < list->count; i++)
        if (list->numbers[i] != list->numbers[kept - 1])
            list->numbers[kept++] = list->numbers[i];
    list->count = kept;
}

int chunks_list(model_object *dataset, const chunk_grid *grid, chunk_list *list,
                error_report *error)
{
    *list = (chunk_list){0};
    const model_space *space = model_dataset_space(dataset);
    if (value_count(space) == 0)
        return 0;

    static const uint64_t origin[MAX_RANK];
    int status;
    if (dataset_is_allocated_early(dataset)) {
        status = add_overlapping(&(listing){grid, space->extent, list}, origin, 0, error);
    } else {
        listing context = {grid, model_dataset_metadata(dataset)->chunk_shape, list};
        status = visit_stored(dataset, add_overlapping, &context, error);
    }
    if (status < 0) {
        free(list->numbers);
        *list = (chunk_list){0};
    }
    sort_without_repeats(list);
    return status;
}

static struct cached_chunk_list *find_entry(chunk_list_cache *cache, uint64_t token)
{
    for (size_t i = 0; i < COUNT_OF(cache->entries); i++)
        if (cache->entries[i].token == token)
            return &cache->entries[i];
    return &cache->entries[cache->oldest++ % COUNT_OF(cache->entries)];
}

/* H5Dget_chunk_info takes an index, and first asks for the count, so a loop over it would
 * otherwise list the dataset twice for each chunk. */
int chunks_list_cached(const vol_handle *dataset, const chunk_grid *grid, const chunk_list **list,
                       error_report *error)
{
    uint64_t token = model_object_token(dataset->object);
    uint64_t revision = model_dataset_revision(dataset->object);
    struct cached_chunk_list *entry = find_entry(&dataset->file->chunk_lists, token);
    *list = &entry->list;
    if (entry->token == token && entry->revision == revision)
        return 0;
    free(entry->list.numbers);
    *entry = (struct cached_chunk_list){.revision = revision};
    if (chunks_list(dataset->object, grid, &entry->list, error) < 0)
        return -1;
    entry->token = token;
    return 0;
}

int chunks_has(model_object *dataset, const hsize_t *element, bool *exists, error_report *error)
{
    const model_space *space = model_dataset_space(dataset);
    *exists = false;
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (element[axis] >= space->extent[axis])
            return 0;
    if (dataset_is_allocated_early(dataset)) {
        *exists = true;
        return 0;
    }

    gather_array *stored;
    if (model_dataset_chunks(dataset, false, &stored, error) < 0)
        return -1;
    uint64_t position[MAX_RANK] = {0};
    for (unsigned axis = 0; axis < space->rank; axis++)
        position[axis] = element[axis] / model_dataset_metadata(dataset)->chunk_shape[axis];
    byte_buffer encoded = {0};
    kv_status status = gather_get_encoded(stored, position, &encoded, error);
    buffer_free(&encoded);
    *exists = status == KV_OK;
    return status == KV_FAILED ? -1 : 0;
}

static int stop_at_first(void *context, const uint64_t *position, uint64_t encoded_size,
                         error_report *error)
{
    (void)context, (void)position, (void)encoded_size, (void)error;
    return 1;
}

static int add_size(void *context, const uint64_t *position, uint64_t encoded_size,
                    error_report *error)
{
    (void)position, (void)error;
    *(hsize_t *)context += encoded_size;
    return 0;
}

typedef struct allocation {
    uint64_t chunks;
    uint64_t possible_chunks;
    uint64_t chunk_elements;
} allocation;

/* A dataset that is not chunked counts as one chunk. */
static int count_allocated(model_object *dataset, allocation *counts, error_report *error)
{
    chunk_grid grid;
    if (!dataset_chunk_shape(dataset, grid.shape)) {
        /* An array that cannot be decoded must look full, or tools would copy it as empty. */
        const zarr_array *array = model_dataset_metadata(dataset);
        bool assumed = dataset_is_allocated_early(dataset) || (array && array->unsupported);
        int found = assumed ? 1 : visit_stored(dataset, stop_at_first, NULL, error);
        *counts = (allocation){found > 0, 1, value_count(model_dataset_space(dataset))};
        return found < 0 ? -1 : 0;
    }

    chunk_list list;
    if (chunks_grid(dataset, &grid, error) < 0 || chunks_list(dataset, &grid, &list, error) < 0)
        return -1;
    *counts = (allocation){list.count, grid_chunk_count(&grid), grid.chunk_elements};
    free(list.numbers);
    return 0;
}

int chunks_space_status(model_object *dataset, H5D_space_status_t *status, error_report *error)
{
    allocation counts;
    if (count_allocated(dataset, &counts, error) < 0)
        return -1;
    if (counts.chunks == 0)
        *status = H5D_SPACE_STATUS_NOT_ALLOCATED;
    else if (counts.chunks < counts.possible_chunks)
        *status = H5D_SPACE_STATUS_PART_ALLOCATED;
    else
        *status = H5D_SPACE_STATUS_ALLOCATED;
    return 0;
}

int chunks_storage_size(model_object *dataset, hsize_t *size, error_report *error)
{
    hsize_t shape[MAX_RANK];
    *size = 0;
    if (model_object_properties(dataset)->layout == LAYOUT_VIRTUAL)
        return 0;
    if (dataset_chunk_shape(dataset, shape) && dataset_has_filters(dataset)) {
        if (visit_stored(dataset, add_size, size, error) < 0)
            return -1;
        if (*size || !dataset_is_allocated_early(dataset))
            return 0;
    }
    allocation counts;
    if (count_allocated(dataset, &counts, error) < 0)
        return -1;
    *size = counts.chunks * counts.chunk_elements * type_size_in_file(model_object_type(dataset));
    return 0;
}
