#include "join/target.h"

#include "job/axes.h"
#include "vol/core/id.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* A name such as dim_7, which an axis has only for its length, is another in a longer store. The
 * axis is then in the same place as in the first source. */
static bool take_axes_by_place(convert_job *job)
{
    convert_job from_source = *job;
    from_source.first = (convert_source){0};
    bool is_taken =
        source_open(&from_source, job->source_names[0], &from_source.first, ERROR_IGNORED) == 0 &&
        from_source.first.joins_by_place &&
        source_find_join_axes(&from_source, &job->first, ERROR_IGNORED) == 0;
    source_close(&from_source.first);
    job->first.joins_by_place = is_taken;
    return is_taken;
}

int target_describe(convert_job *job, const char *name, hid_t file, error_report *error)
{
    job->first = (convert_source){.name = name, .file = file};
    if (source_describe(job, &job->first, error) == 0)
        return 0;
    bool lacks_dimension = job->join_dimension && error->kind == ERROR_INVALID;
    return lacks_dimension && take_axes_by_place(job) ? 0 : -1;
}

void target_forget(convert_job *job)
{
    join_free(job);
    job->first.file = 0;
    source_close(&job->first);
}

hsize_t target_stored_length(const convert_job *job, const join_variable *variable)
{
    const source_dataset *dataset = variable->dataset;
    hid_t id = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT);
    const vol_handle *handle = id < 0 ? NULL : handle_of_id(id);
    const zarr_array *array =
        handle && handle->tag == HANDLE_STORE ? model_dataset_metadata(handle->object) : NULL;
    hsize_t length = dataset->whole.shape[dataset->join_axis];
    if (array)
        length = MAX(length, array->shape[dataset->join_axis]);
    id_close(id);
    return length;
}

int target_compare(const convert_job *job, const join_run *run, error_report *error)
{
    for (size_t i = 0; i < job->join->count; i++) {
        const join_variable *variable = &job->join->variables[i];
        if (!variable_is_joined(variable))
            continue;
        join_run stored = *run;
        stored.end = MIN(run->end, variable->dataset->whole.shape[variable->dataset->join_axis]);
        if (join_compare(job, variable, &stored, error) < 0)
            return -1;
    }
    return 0;
}

/* Most runs that differ do so in their first step, which is cheap to compare. */
int target_holds(const convert_job *job, const join_run *run, bool *holds, error_report *error)
{
    join_run first = *run, rest = *run;
    first.end = rest.start = run->start + 1;
    *holds = target_compare(job, &first, error) == 0 && target_compare(job, &rest, error) == 0;
    return *holds || error->kind == ERROR_CORRUPT ? 0 : -1;
}

/* Times that are no coordinate may repeat, so the values choose among the places that have them. */
static int find_among_repeats(const convert_job *job, key_reader *reader, hsize_t length,
                              join_part *part, error_report *error)
{
    hsize_t hint = part->start, found = length;
    bool holds = false;
    for (hsize_t i = 0; i < length && !holds; i++, reader->width = KEY_SCAN_WIDTH) {
        long double value;
        hsize_t start = part->start = (hint + i) % length, end = start + part->length;
        if (key_read(reader, start + part->span.first_step, &value, error) < 0)
            return -1;
        if (value != part->span.first && !(isnan(value) && isnan(part->span.first)))
            continue;
        if (end <= length && target_holds(job, &(join_run){part, 1, start, end}, &holds, error) < 0)
            return -1;
        if (holds || found == length)
            found = start;
    }
    part->start = found;
    return 0;
}

int target_locate(const convert_job *job, key_reader *reader, hsize_t length, int direction,
                  join_part *part, error_report *error)
{
    return job->join->key.is_coordinate
               ? key_find(reader, length, direction, part->span.first, &part->start, error)
               : find_among_repeats(job, reader, length, part, error);
}

static int compare_starts(const void *a, const void *b)
{
    const join_part *left = a, *right = b;
    if ((left->length == 0) != (right->length == 0))
        return left->length == 0 ? 1 : -1;
    return (left->start > right->start) - (left->start < right->start);
}

void target_sort_parts(const convert_job *job)
{
    qsort(job->parts, job->source_count, sizeof *job->parts, compare_starts);
}

join_run target_run_from(const convert_job *job, join_part *part)
{
    join_run run = {part, 0, part->start, part->start};
    for (; part < job->parts + job->source_count && part->length > 0 && part->start == run.end;
         part++, run.count++)
        run.end += part->length;
    return run;
}

uint64_t target_bytes(const convert_job *job, hsize_t steps)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < job->first.count; i++) {
        source_dataset dataset = job->first.datasets[i];
        if (!variable_is_joined(dataset.variable))
            continue;
        dataset.whole.shape[dataset.join_axis] = steps;
        bytes += source_bytes(&dataset);
    }
    return bytes;
}
