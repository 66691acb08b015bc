/* Selections that HDF5 gives only as runs of adjacent elements: points and irregular hyperslabs.
 *
 * Programs often build an irregular hyperslab from a list of positions for each axis. Finding those
 * lists again makes a transfer's plan as large as their sum, and not their product. */
#include "storage/gather/memory/pages.h"
#include "vol/core/report.h"
#include "vol/translate/selection/selection.h"

#include <stdlib.h>

enum {
    RUN_BATCH = 1024,
    /* Longer runs are copied faster as they are than element by element. */
    LONGEST_LISTED_RUN = 16,
    BLOCK_COST = 8, /* in runs, to get it from HDF5 and sort it */
};

/* Draws a selection's runs from HDF5, a batch at a time. */
typedef struct run_reader {
    hid_t iterator;
    uint64_t left; /* elements */
    size_t count;
    hsize_t offsets[RUN_BATCH];
    size_t lengths[RUN_BATCH];
} run_reader;

static int run_reader_open(run_reader *reader, hid_t space, uint64_t element_count,
                           error_report *error)
{
    reader->left = element_count;
    reader->iterator = H5Ssel_iter_create(space, 1, H5S_SEL_ITER_SHARE_WITH_DATASPACE);
    return reader->iterator < 0 ? error_from_hdf5(error, SELECTION_UNREADABLE) : 0;
}

/* Call it only while elements are left. */
static int run_reader_next(run_reader *reader, error_report *error)
{
    size_t elements = 0;
    if (H5Ssel_iter_get_seq_list(reader->iterator, RUN_BATCH, reader->left, &reader->count,
                                 &elements, reader->offsets, reader->lengths) < 0)
        return error_from_hdf5(error, SELECTION_UNREADABLE);
    if (elements == 0 || elements > reader->left)
        return error_set(error, ERROR_INVALID, SELECTION_UNREADABLE);
    reader->left -= elements;
    return 0;
}

int selection_from_points(hid_t space, vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    uint64_t *points = pages_allocate(plain->element_count * sizeof *points);
    if (!points)
        return error_no_memory(error);
    plain->form = SELECTION_POINTS;
    plain->points = selected->lists[selected->list_count++] = points;

    run_reader reader;
    if (run_reader_open(&reader, space, plain->element_count, error) < 0)
        return -1;
    int status = -1;
    while (reader.left > 0) {
        if (run_reader_next(&reader, error) < 0)
            goto done;
        for (size_t i = 0; i < reader.count; i++)
            for (size_t along = 0; along < reader.lengths[i]; along++)
                *points++ = reader.offsets[i] + along;
    }
    status = 0;
done:
    H5Ssel_iter_close(reader.iterator);
    return status;
}

typedef struct run_list {
    selection_run *runs;
    size_t count;
    size_t capacity;
} run_list;

/* Checks that every row of the last axis repeats the first. */
typedef struct row_matcher {
    uint64_t width;
    run_list pattern; /* the columns of the first row */
    run_list rows;
    uint64_t row_start;
    size_t matched; /* runs of the pattern, in the current row */
    bool learning;
    bool differs;
} row_matcher;

static int add_run(run_list *list, uint64_t offset, uint64_t length, error_report *error)
{
    selection_run *last = list->count ? &list->runs[list->count - 1] : NULL;
    if (last && last->offset + last->length == offset) {
        last->length += length;
        return 0;
    }
    if (array_reserve(&list->runs, &list->capacity, list->count + 1, sizeof *last, error) < 0)
        return -1;
    list->runs[list->count++] = (selection_run){offset, length};
    return 0;
}

/* Takes the part of a run that lies in one row. */
static int match_piece(row_matcher *matcher, uint64_t offset, uint64_t length, error_report *error)
{
    if (matcher->rows.count == 0 || offset - matcher->row_start >= matcher->width) {
        matcher->learning = matcher->rows.count == 0;
        matcher->differs |= matcher->matched != matcher->pattern.count;
        matcher->row_start = offset - offset % matcher->width;
        matcher->matched = 0;
        if (add_run(&matcher->rows, offset / matcher->width, 1, error) < 0)
            return -1;
    }
    uint64_t column = offset - matcher->row_start;
    if (matcher->learning) {
        int status = add_run(&matcher->pattern, column, length, error);
        matcher->matched = matcher->pattern.count;
        return status;
    }
    if (matcher->matched == matcher->pattern.count) {
        matcher->differs = true;
        return 0;
    }
    const selection_run *expected = &matcher->pattern.runs[matcher->matched++];
    matcher->differs |= expected->offset != column || expected->length != length;
    return 0;
}

static int match_run(row_matcher *matcher, uint64_t offset, uint64_t length, error_report *error)
{
    while (length > 0 && !matcher->differs) {
        uint64_t room = matcher->width - offset % matcher->width;
        uint64_t piece = length < room ? length : room;
        if (match_piece(matcher, offset, piece, error) < 0)
            return -1;
        offset += piece;
        length -= piece;
    }
    return 0;
}

/* How many runs from `first` on go on with the pattern in the current row. */
static size_t skip_expected(row_matcher *matcher, const run_reader *reader, size_t first)
{
    size_t most = matcher->pattern.count - matcher->matched;
    if (most > reader->count - first)
        most = reader->count - first;
    size_t count = 0;
    for (; count < most; count++) {
        const selection_run *expected = &matcher->pattern.runs[matcher->matched + count];
        if (reader->offsets[first + count] != matcher->row_start + expected->offset ||
            reader->lengths[first + count] != expected->length)
            break;
    }
    matcher->matched += count;
    return count;
}

static int match_batch(row_matcher *matcher, const run_reader *reader, error_report *error)
{
    for (size_t i = 0; !matcher->differs; i++) {
        i += skip_expected(matcher, reader, i);
        if (i == reader->count)
            break;
        matcher->differs = reader->lengths[i] > LONGEST_LISTED_RUN * RUN_BATCH;
        if (match_run(matcher, reader->offsets[i], reader->lengths[i], error) < 0)
            return -1;
    }
    return 0;
}

static int match_space(row_matcher *matcher, hid_t space, uint64_t count, error_report *error)
{
    run_reader reader;
    int status = -1;
    if (run_reader_open(&reader, space, count, error) < 0)
        return -1;
    while (reader.left > 0 && !matcher->differs)
        if (run_reader_next(&reader, error) < 0 || match_batch(matcher, &reader, error) < 0)
            goto done;
    status = 0;
done:
    H5Ssel_iter_close(reader.iterator);
    return status;
}

static int match_list(row_matcher *matcher, const run_list *list, error_report *error)
{
    for (size_t i = 0; i < list->count; i++)
        if (match_run(matcher, list->runs[i].offset, list->runs[i].length, error) < 0)
            return -1;
    return 0;
}

/* Makes an axis of a list of its runs. `is_product` turns false where runs serve better. */
static int take_axis(vol_selection *selected, unsigned d, const run_list *pattern, bool *is_product,
                     error_report *error)
{
    selection_axis *axis = &selected->plain.axes[d];
    if (pattern->count == 1) {
        *axis = (selection_axis){pattern->runs[0].offset, 1, pattern->runs[0].length, 1, NULL};
        return 0;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < pattern->count; i++)
        size += pattern->runs[i].length;
    *is_product =
        size > 0 && (d + 1 < selected->plain.rank || size <= pattern->count * LONGEST_LISTED_RUN);
    if (!*is_product)
        return 0;
    uint64_t *index = malloc(size * sizeof *index);
    if (!index)
        return error_no_memory(error);
    selected->lists[selected->list_count++] = index;
    *axis = (selection_axis){.count = size, .index = index};
    for (size_t i = 0; i < pattern->count; i++)
        for (uint64_t along = 0; along < pattern->runs[i].length; along++)
            *index++ = pattern->runs[i].offset + along;
    return 0;
}

/* Peels off the last axis, then does the same to the list of rows that is left. */
static int find_product(hid_t space, vol_selection *selected, bool *is_product, error_report *error)
{
    const selection *plain = &selected->plain;
    run_list rows = {0};
    row_matcher matcher = {0};
    int status = -1;
    *is_product = true;
    for (unsigned d = plain->rank; d-- > 0 && *is_product;) {
        free(rows.runs);
        free(matcher.pattern.runs);
        rows = matcher.rows;
        matcher = (row_matcher){.width = plain->extent[d]};
        if (d + 1 == plain->rank ? match_space(&matcher, space, plain->element_count, error) < 0
                                 : match_list(&matcher, &rows, error) < 0)
            goto done;
        *is_product = !matcher.differs && matcher.matched == matcher.pattern.count &&
                      matcher.pattern.count > 0;
        if (*is_product && take_axis(selected, d, &matcher.pattern, is_product, error) < 0)
            goto done;
    }
    status = 0;
done:
    free(rows.runs);
    free(matcher.pattern.runs);
    free(matcher.rows.runs);
    return status;
}

static int compare_runs(const void *left, const void *right)
{
    uint64_t a = ((const selection_run *)left)->offset;
    uint64_t b = ((const selection_run *)right)->offset;
    return (a > b) - (a < b);
}

/* Lists the positions of one axis that any block has, from `first` on, and counts them. The corners
 * lack the selection's offset. */
static uint64_t project_blocks(const hsize_t *corners, size_t count, unsigned rank, uint64_t first,
                               run_list *list)
{
    selection_run *runs = list->runs;
    for (size_t i = 0; i < count; i++, corners += 2 * (size_t)rank)
        runs[i] = (selection_run){corners[0], corners[rank] - corners[0] + 1};
    qsort(runs, count, sizeof *runs, compare_runs);
    uint64_t shift = first - runs[0].offset;
    uint64_t size = 0;
    uint64_t end = 0;
    list->count = 0;
    for (size_t i = 0; i < count; i++) {
        selection_run run = {runs[i].offset + shift, runs[i].length};
        if (list->count == 0 || run.offset > end)
            runs[list->count++] = (selection_run){end = run.offset, 0};
        uint64_t added = run.offset + run.length > end ? run.offset + run.length - end : 0;
        runs[list->count - 1].length += added;
        end += added;
        size += added;
    }
    return size;
}

/* A selection lies inside the product of its projections, so it is that if it is as large. */
static int find_product_of_blocks(hid_t space, size_t count, vol_selection *selected,
                                  bool *is_product, error_report *error)
{
    selection *plain = &selected->plain;
    hsize_t *corners = calloc(count, 2 * sizeof *corners * plain->rank);
    run_list list = {.runs = calloc(count, sizeof *list.runs)};
    int status = corners && list.runs ? 0 : error_no_memory(error);
    if (status == 0 && H5Sget_select_hyper_blocklist(space, 0, count, corners) < 0)
        status = error_from_hdf5(error, SELECTION_UNREADABLE);
    uint64_t left = plain->element_count;
    *is_product = true;
    for (unsigned d = 0; d < plain->rank && *is_product && status == 0; d++) {
        uint64_t size =
            project_blocks(corners + d, count, plain->rank, plain->axes[d].start, &list);
        *is_product = size > 0 && left % size == 0;
        if (*is_product) {
            left /= size;
            status = take_axis(selected, d, &list, is_product, error);
        }
    }
    *is_product &= left == 1;
    free(corners);
    free(list.runs);
    return status;
}

/* HDF5 gives a run for each row of the last axis, so a batch of images is thousands of runs but few
 * blocks. Gives 0 where they are not few. Counting walks them all, so the first is a sample. */
static size_t count_few_blocks(hid_t space, const selection *plain)
{
    hsize_t corners[2 * MAX_RANK];
    uint64_t rows = 1;
    if (plain->rank < 2 || H5Sget_select_hyper_blocklist(space, 0, 1, corners) < 0)
        return 0;
    for (unsigned d = 0; d + 1 < plain->rank; d++)
        rows *= corners[plain->rank + d] - corners[d] + 1;
    hssize_t count = rows >= BLOCK_COST ? H5Sget_select_hyper_nblocks(space) : 0;
    rows = plain->element_count / plain->axes[plain->rank - 1].count;
    return count > 0 && (uint64_t)count <= rows / BLOCK_COST ? (size_t)count : 0;
}

static int read_runs(hid_t space, vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    run_reader reader;
    if (run_reader_open(&reader, space, plain->element_count, error) < 0)
        return -1;
    run_list list = {0};
    int status = -1;
    while (reader.left > 0) {
        if (run_reader_next(&reader, error) < 0)
            goto done;
        for (size_t i = 0; i < reader.count; i++)
            if (add_run(&list, reader.offsets[i], reader.lengths[i], error) < 0)
                goto done;
    }
    status = 0;
done:
    H5Ssel_iter_close(reader.iterator);
    plain->form = SELECTION_RUNS;
    plain->runs = selected->lists[selected->list_count++] = list.runs;
    plain->run_count = list.count;
    return status;
}

int selection_from_union(hid_t space, vol_selection *selected, error_report *error)
{
    bool is_product;
    size_t blocks = count_few_blocks(space, &selected->plain);
    if (blocks > 0 ? find_product_of_blocks(space, blocks, selected, &is_product, error) < 0
                   : find_product(space, selected, &is_product, error) < 0)
        return -1;
    if (is_product)
        return 0;
    selection_clear(selected);
    return read_runs(space, selected, error);
}
