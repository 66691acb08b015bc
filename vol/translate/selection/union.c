/* Irregular hyperslabs. Programs build many of them from one list of positions per axis, and
 * finding those lists again makes the plan as small as their sum. */
#include "vol/translate/selection/selection.h"

#include <stdlib.h>

/* Longer runs are copied faster as they are than element by element. */
enum {
    LONGEST_LISTED_RUN = 16
};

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
        int result = add_run(&matcher->pattern, column, length, error);
        matcher->matched = matcher->pattern.count;
        return result;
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

static int match_space(row_matcher *matcher, hid_t space, uint64_t count, error_report *error)
{
    run_reader reader;
    if (run_reader_open(&reader, space, count, error) < 0)
        return -1;
    int result = 0;
    while (result >= 0 && !matcher->differs && (result = run_reader_next(&reader, error)) > 0) {
        for (size_t i = 0; result >= 0 && !matcher->differs; i++) {
            i += skip_expected(matcher, &reader, i);
            if (i == reader.count)
                break;
            matcher->differs = reader.lengths[i] > LONGEST_LISTED_RUN * RUN_BATCH;
            result = match_run(matcher, reader.offsets[i], reader.lengths[i], error);
        }
    }
    run_reader_close(&reader);
    return result < 0 ? -1 : 0;
}

/* Makes an axis of the matcher's pattern. Gives 1, or 0 when runs serve better. */
static int take_axis(vol_selection *selected, unsigned d, const row_matcher *matcher,
                     error_report *error)
{
    const run_list *pattern = &matcher->pattern;
    if (matcher->differs || matcher->matched != pattern->count || pattern->count == 0)
        return 0;
    selection_axis *axis = &selected->plain.axes[d];
    if (pattern->count == 1) {
        *axis = (selection_axis){pattern->runs[0].offset, 1, pattern->runs[0].length, 1, NULL};
        return 1;
    }
    uint64_t size = 0;
    for (size_t i = 0; i < pattern->count; i++)
        size += pattern->runs[i].length;
    if (d + 1 == selected->plain.rank && size > pattern->count * LONGEST_LISTED_RUN)
        return 0;
    uint64_t *index = malloc(size * sizeof *index);
    if (!index)
        return error_no_memory(error);
    selected->lists[selected->list_count++] = index;
    *axis = (selection_axis){.count = size, .index = index};
    for (size_t i = 0; i < pattern->count; i++)
        for (uint64_t along = 0; along < pattern->runs[i].length; along++)
            *index++ = pattern->runs[i].offset + along;
    return 1;
}

/* Peels off the last axis, then does the same to the rows. Gives 1 for a product, and else 0. */
static int find_product(hid_t space, vol_selection *selected, error_report *error)
{
    const selection *plain = &selected->plain;
    run_list rows = {0};
    int result = 1;
    for (unsigned d = plain->rank; d-- > 0 && result > 0;) {
        row_matcher matcher = {.width = plain->extent[d]};
        result =
            d + 1 == plain->rank ? match_space(&matcher, space, plain->element_count, error) : 0;
        for (size_t i = 0; i < rows.count && result == 0; i++)
            result = match_run(&matcher, rows.runs[i].offset, rows.runs[i].length, error);
        if (result == 0)
            result = take_axis(selected, d, &matcher, error);
        free(rows.runs);
        free(matcher.pattern.runs);
        rows = matcher.rows;
    }
    free(rows.runs);
    return result;
}

static int read_runs(hid_t space, vol_selection *selected, error_report *error)
{
    selection *plain = &selected->plain;
    run_reader reader;
    if (run_reader_open(&reader, space, plain->element_count, error) < 0)
        return -1;
    run_list list = {0};
    int result = 0;
    while (result >= 0 && (result = run_reader_next(&reader, error)) > 0)
        for (size_t i = 0; i < reader.count && result >= 0; i++)
            result = add_run(&list, reader.offsets[i], reader.lengths[i], error);
    run_reader_close(&reader);
    plain->form = SELECTION_RUNS;
    plain->runs = selected->lists[selected->list_count++] = list.runs;
    plain->run_count = list.count;
    return result;
}

int selection_from_union(hid_t space, vol_selection *selected, error_report *error)
{
    int found = find_product(space, selected, error);
    if (found != 0)
        return found < 0 ? -1 : 0;
    selection_clear(selected);
    return read_runs(space, selected, error);
}
