/* Whether sources may be joined. */
#include "convert/join.h"

#include <stdlib.h>
#include <string.h>

/* These give the values their meaning, and the result has only the first source's. */
static const char *const DEFINING_ATTRIBUTES[] = {
    "units", "calendar", "scale_factor", "add_offset", "_FillValue", "missing_value", "_Unsigned",
};

static int check_shapes(const source_dataset *first, const source_dataset *other,
                        error_report *error)
{
    if (first->whole.rank != other->whole.rank || first->join_axis != other->join_axis)
        return error_set(error, ERROR_INVALID, "it has other dimensions");
    for (unsigned axis = 0; axis < first->whole.rank; axis++)
        if ((int)axis != first->join_axis && first->whole.shape[axis] != other->whole.shape[axis])
            return error_set(error, ERROR_INVALID, "axis %u has length %llu, not %llu", axis,
                             (unsigned long long)other->whole.shape[axis],
                             (unsigned long long)first->whole.shape[axis]);
    return 0;
}

static int check_types(const dataset_pair *pair, error_report *error)
{
    hid_t types[] = {H5Dget_type(pair->original), H5Dget_type(pair->copy)};
    int status = 0;
    if (H5Tequal(types[0], types[1]) <= 0)
        status = error_set(error, ERROR_INVALID, "it has another type");
    else if (pair->dataset->join_axis != NO_AXIS && pair->dataset->has_references)
        status = error_set(error, ERROR_UNSUPPORTED, "references cannot be joined");
    id_close(types[0]);
    id_close(types[1]);
    return status;
}

static int check_contents(const dataset_pair *pair, error_report *error)
{
    if (check_types(pair, error) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(DEFINING_ATTRIBUTES); i++) {
        bool equal;
        if (attributes_equal(pair->original, pair->copy, DEFINING_ATTRIBUTES[i], &equal, error) < 0)
            return -1;
        if (!equal)
            return error_set(error, ERROR_INVALID, "its attribute %s differs",
                             DEFINING_ATTRIBUTES[i]);
    }
    return pair->dataset->join_axis == NO_AXIS ? convert_compare_values(pair, true, error) : 0;
}

static int check_dataset(const convert_job *job, const convert_source *other, size_t index,
                         error_report *error)
{
    const convert_source *first = &job->first;
    const source_dataset *dataset = &other->datasets[index];
    dataset_pair pair = {.job = job, .dataset = dataset};
    int status = -1;
    if (check_shapes(&first->datasets[index], dataset, error) < 0)
        goto done;
    if ((pair.original = H5Dopen2(other->file, dataset->path, H5P_DEFAULT)) < 0 ||
        (pair.copy = H5Dopen2(first->file, dataset->path, H5P_DEFAULT)) < 0)
        report_take(error, "cannot open it");
    else
        status = check_contents(&pair, error);
done:
    id_close(pair.original);
    id_close(pair.copy);
    return status < 0 ? error_wrap(error, "%s", dataset->path) : 0;
}

static const char *dataset_only_in(const convert_source *source, const convert_source *other)
{
    for (size_t i = 0; i < source->count; i++) {
        const char *path = source->datasets[i].path;
        bool found = i < other->count && strcmp(path, other->datasets[i].path) == 0;
        for (size_t j = 0; !found && j < other->count; j++)
            found = strcmp(path, other->datasets[j].path) == 0;
        if (!found)
            return path;
    }
    return NULL;
}

static int check_source(const convert_job *job, const convert_source *other, error_report *error)
{
    const char *stray = dataset_only_in(&job->first, other);
    if (stray || (stray = dataset_only_in(other, &job->first)))
        return error_set(error, ERROR_INVALID, "only one of them has %s", stray);
    for (size_t i = 0; i < other->count; i++)
        if (check_dataset(job, other, i, error) < 0)
            return -1;
    return convert_check_interrupt(error);
}

static int add_source(convert_job *job, size_t number, error_report *error)
{
    convert_source other;
    int status = -1;
    if (source_open(job, job->source_names[number], &other, error) < 0)
        goto done;
    job->join_starts[number + 1] = job->join_starts[number] + other.join_length;
    status = check_source(job, &other, error) < 0
                 ? error_wrap(error, "%s does not match %s", other.name, job->first.name)
                 : 0;
done:
    source_close(&other);
    return status;
}

static void lengthen_datasets(convert_job *job)
{
    for (size_t i = 0; i < job->first.count; i++) {
        source_dataset *dataset = &job->first.datasets[i];
        if (dataset->join_axis != NO_AXIS)
            dataset->whole.shape[dataset->join_axis] = job->join_starts[job->source_count];
        job->total_bytes += source_bytes(dataset);
    }
}

int join_check(convert_job *job, join_refusal refuse, void *context, error_report *error)
{
    job->join_starts = calloc(job->source_count + 1, sizeof *job->join_starts);
    if (!job->join_starts)
        return error_no_memory(error);
    job->join_starts[1] = job->first.join_length;
    for (size_t i = 1; i < job->source_count; i++) {
        if (add_source(job, i, error) == 0)
            continue;
        if (!refuse || convert_check_interrupt(error) < 0)
            return -1;
        refuse(context, error);
        job->join_starts[i + 1] = job->join_starts[i];
    }
    lengthen_datasets(job);
    return 0;
}

int join_sources(convert_job *job, error_report *error)
{
    return join_check(job, NULL, NULL, error);
}

void join_free(convert_job *job)
{
    free(job->join_starts);
}
