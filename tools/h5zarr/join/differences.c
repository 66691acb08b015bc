/* What differs between a store and its sources. Nothing but the store's own attributes and
 * coordinate says what it means, and where a source lies in it. */
#include "join/target.h"

#include "core/progress.h"
#include "storage/model/object/object.h"
#include "vol/core/id.h"

#include <sys/param.h>

static int report_missing(const convert_job *job, join_part *part, error_report *error)
{
    error_format(error, ERROR_NOT_FOUND, "%s is missing from %s", part->name, job->first.name);
    return survey_refuse(job, part, error);
}

static int place_by_key(const convert_job *job, key_reader *reader, error_report *error)
{
    const join_key *key = &job->join->key;
    const char *path = key->variable->dataset->path;
    hsize_t length = job->first.join_length, next = 0;
    int direction = 0;
    if (key_open(job->first.file, path, key->is_labels, KEY_SCAN_WIDTH, reader, error) < 0)
        return -1;
    if (key->is_coordinate && !key->is_labels &&
        key_find_direction(reader, length, &direction, error) < 0) {
        direction = 0;
        error_prepend(error, "%s: %s", job->first.name, path);
        if (survey_refuse(job, NULL, error) < 0)
            return -1;
    }
    for (join_part *part = job->parts; part < job->parts + job->source_count; part++) {
        part->start = next;
        if (part->length == 0)
            continue;
        if (target_locate(job, reader, length, direction, part, error) < 0)
            return error_wrap(error, "%s: %s", job->first.name, path);
        if (part->start < length)
            next = part->start + part->length;
        else if (report_missing(job, part, error) < 0)
            return -1;
    }
    return 0;
}

/* Sources are expected to follow each other. In a store with other steps too, each is sought. */
static int place_by_values(const convert_job *job, error_report *error)
{
    hsize_t length = job->first.join_length, total = 0, next = 0;
    for (size_t i = 0; i < job->source_count; i++)
        total += job->parts[i].length;
    for (join_part *part = job->parts; part < job->parts + job->source_count; part++) {
        hsize_t places = part->length > 0 && part->length <= length ? length - part->length + 1 : 0;
        bool is_found = total == length || part->length == 0;
        part->start = next;
        for (hsize_t i = 0; i < places && !is_found; i++) {
            part->start = (next + i) % places;
            if (target_holds(job, &(join_run){part, 1, part->start, part->start + part->length},
                             &is_found, error) < 0)
                return -1;
        }
        if (is_found)
            next = part->start + part->length;
        else if (report_missing(job, part, error) < 0)
            return -1;
    }
    return 0;
}

/* Sources are compared together, so that a chunk that spans many is decoded once. Only a run that
 * differs is halved, to find which of its sources do. */
static int compare_run(const convert_job *job, const join_variable *variable, join_part *parts,
                       size_t count, error_report *error)
{
    const source_dataset *dataset = variable->dataset;
    hsize_t end = parts[count - 1].start + parts[count - 1].length;
    join_run run = {parts, count, parts->start, MIN(end, dataset->whole.shape[dataset->join_axis])};
    if (end > run.end && end > target_stored_length(job, variable))
        error_format(error, ERROR_CORRUPT, "%s: its steps from %llu are missing", dataset->path,
                     (unsigned long long)MAX(run.start, run.end));
    else if (join_compare(job, variable, &run, error) == 0)
        return 0;
    if (error->kind != ERROR_CORRUPT)
        return -1;
    if (count == 1) {
        error_prepend(error, "%s does not match %s", parts->name, job->first.name);
        return survey_refuse(job, NULL, error);
    }
    if (compare_run(job, variable, parts, count / 2, error) < 0)
        return -1;
    return compare_run(job, variable, parts + count / 2, count - count / 2, error);
}

/* netCDF hides it, but any Zarr reader would take it for the dimension's coordinate. */
static int refuse_invented(const convert_job *job, const join_variable *variable,
                           error_report *error)
{
    hid_t id = H5Dopen2(job->first.file, variable->dataset->path, H5P_DEFAULT);
    const vol_handle *handle = id < 0 ? NULL : handle_of_id(id);
    bool is_array = handle && handle->tag == HANDLE_STORE && handle->object->form == FORM_NODE;
    id_close(id);
    if (!is_array)
        return 0;
    error_format(error, ERROR_CORRUPT, "%s has a coordinate %s that is no variable of its sources",
                 job->first.name, variable->dataset->path);
    return survey_refuse(job, NULL, error);
}

static int compare_variable(const convert_job *job, const join_variable *variable,
                            error_report *error)
{
    if (variable->own.is_placeholder)
        return refuse_invented(job, variable, error);
    join_part *part = job->parts;
    while (variable_is_joined(variable) && part < job->parts + job->source_count &&
           part->length > 0) {
        size_t count = target_run_from(job, part).count;
        if (compare_run(job, variable, part, count, error) < 0)
            return -1;
        part += count;
    }
    return 0;
}

static int place_parts(const convert_job *job, error_report *error)
{
    const join_variable *key = job->join->key.variable;
    key_reader reader = {0};
    int status =
        key && !key->is_left_out ? place_by_key(job, &reader, error) : place_by_values(job, error);
    key_close(&reader);
    target_sort_parts(job);
    return status;
}

int target_verify(convert_job *job, join_refusal report, void *context, error_report *error)
{
    if (survey_start(job, JOIN_VERIFIES, report, context, error) < 0 ||
        survey_sources(job, error) < 0 || (job->join_dimension && place_parts(job, error) < 0))
        return -1;
    hsize_t steps = 0;
    for (size_t i = 0; i < job->source_count; i++)
        steps += job->parts[i].length;
    progress_start("verifying", target_bytes(job, steps));
    for (size_t i = 0; i < job->join->count; i++)
        if (compare_variable(job, &job->join->variables[i], error) < 0)
            return -1;
    return 0;
}
