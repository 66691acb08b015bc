/* Where the sources of an append go.
 *
 * An append stores all chunks, and then each variable's document. So one that was killed leaves
 * variables of two lengths, each of which is right as far as it goes. The next compares what a
 * variable has with the sources, and writes what it lacks. */
#include "archive/archive.h"

#include "vol/core/id.h"

#include <math.h>
#include <sys/param.h>

typedef struct store_lengths {
    hsize_t shortest;
    hsize_t longest;
} store_lengths;

static store_lengths measure(const convert_job *job)
{
    store_lengths lengths = {UINT64_MAX, 0};
    for (size_t i = 0; i < job->join->count; i++) {
        if (!variable_is_joined(&job->join->variables[i]))
            continue;
        hsize_t length = target_stored_length(job, &job->join->variables[i]);
        lengths = (store_lengths){MIN(lengths.shortest, length), MAX(lengths.longest, length)};
    }
    lengths.shortest = MIN(lengths.shortest, lengths.longest);
    return lengths;
}

/* A join keeps times that are no coordinate in the order given, so the last need not be the latest.
 * Only the last chunk is searched, which an append reads in any case. */
static int read_latest(key_reader *reader, hsize_t length, long double *latest, error_report *error)
{
    const zarr_array *array = model_dataset_metadata(handle_of_id(reader->id)->object);
    hsize_t chunk = array ? array->chunk_shape[0] : 1;
    if (key_read_last(reader, length, latest, error) < 0)
        return -1;
    *latest = fmaxl(*latest, -INFINITY);
    reader->width = MIN(chunk, KEY_SCAN_WIDTH);
    for (hsize_t step = (length - 1) / chunk * chunk; step < length; step++) {
        long double value;
        if (key_read(reader, step, &value, error) < 0)
            return -1;
        *latest = fmaxl(*latest, value);
    }
    return 0;
}

/* Of a coordinate, only the last two steps are read. */
static int read_end(const convert_job *job, key_reader *reader, hsize_t length, long double *last,
                    int *direction, error_report *error)
{
    const join_key *key = &job->join->key;
    long double before = 0;
    *direction = key->is_coordinate ? 0 : 1;
    if (length == 0 || key->is_labels)
        return 0;
    if (!key->is_coordinate)
        return read_latest(reader, length, last, error);
    if ((length > 1 && key_read(reader, length - 2, &before, error) < 0) ||
        key_read(reader, length - 1, last, error) < 0)
        return -1;
    if (isnan(*last - before))
        return error_set(error, ERROR_CORRUPT, "the last steps of %s in %s have no values",
                         key->variable->dataset->path, job->first.name);
    if (length > 1)
        *direction = *last < before ? -1 : 1;
    return 0;
}

/* A source's first label does not tell whether the store has its others. */
static int refuse_known_labels(const convert_job *job, key_reader *reader, hsize_t length,
                               hsize_t expected, error_report *error)
{
    hsize_t known = 0;
    for (hsize_t step = 0; step < length; step++) {
        long double label;
        if (key_read(reader, step, &label, error) < 0)
            return -1;
        known += survey_has_label(job, label);
    }
    return known <= expected
               ? 0
               : error_set(error, ERROR_INVALID, "the sources repeat a value of %s that %s has",
                           job->join->key.variable->dataset->path, job->first.name);
}

static int place_by_key(convert_job *job, key_reader *reader, error_report *error)
{
    const join_key *key = &job->join->key;
    const char *path = key->variable->dataset->path, *store = job->first.name;
    hsize_t length = target_stored_length(job, key->variable), end = length, found = 0;
    long double last = 0;
    int direction;
    if (key_open(job->first.file, path, key->is_labels, key->is_labels ? KEY_SCAN_WIDTH : 1, reader,
                 error) < 0 ||
        read_end(job, reader, length, &last, &direction, error) < 0 ||
        survey_order(job, &direction, error) < 0)
        return -1;
    for (join_part *part = job->parts; part < job->parts + job->source_count; part++) {
        bool is_later =
            length == 0 || part->length == 0 || (part->span.first - last) * direction > 0;
        part->start = is_later ? length : length - MIN(length, part->length);
        if (!is_later && target_locate(job, reader, length, direction, part, error) < 0)
            return -1;
        if (part->start < length && part->start + part->length <= length) {
            found += part->length;
            continue;
        }
        if (part->start < length || (!is_later && (part->span.last - last) * direction > 0))
            return error_set(error, ERROR_INVALID, "%s overlaps the end of %s in %s", part->name,
                             store, path);
        if (!is_later && !key->is_labels)
            return error_set(error, ERROR_INVALID,
                             "%s falls before the end of %s in %s, and is not in it; only convert "
                             "can put it in its place",
                             part->name, store, path);
        part->start = end;
        end += part->length;
    }
    return key->is_labels ? refuse_known_labels(job, reader, length, found, error) : 0;
}

/* With no key, the first sources are there already if the store ends with their values. */
static int place_by_values(convert_job *job, hsize_t length, error_report *error)
{
    int direction = 0;
    if (survey_order(job, &direction, error) < 0)
        return -1;
    hsize_t known = 0;
    for (size_t i = 0; i < job->source_count; i++)
        known += job->parts[i].length;
    for (size_t count = job->source_count;; known -= job->parts[--count].length) {
        if (known > length)
            continue;
        hsize_t start = length - known;
        for (size_t i = 0; i < job->source_count; start += job->parts[i++].length)
            job->parts[i].start = start;
        bool holds = known == 0;
        if (!holds && target_holds(job, &(join_run){job->parts, count, length - known, length},
                                   &holds, error) < 0)
            return -1;
        if (holds)
            return 0;
    }
}

static int name_difference(const convert_job *job, const join_run *run, error_report *error)
{
    for (join_part *part = run->parts; part < run->parts + run->count; part++)
        if (target_compare(job, &(join_run){part, 1, part->start, part->start + part->length},
                           error) < 0)
            return error_wrap(error, "%s has other values than %s has in its place", part->name,
                              job->first.name);
    return -1;
}

static int refuse_uneven(const convert_job *job, store_lengths lengths, error_report *error)
{
    return error_set(error, ERROR_INVALID,
                     "the variables of %s have from %llu to %llu steps, as an append that was cut "
                     "short leaves them: run that again first",
                     job->first.name, (unsigned long long)lengths.shortest,
                     (unsigned long long)lengths.longest);
}

int append_place(convert_job *job, join_run *last, error_report *error)
{
    store_lengths lengths = measure(job);
    key_reader reader = {0};
    int status = job->join->key.variable ? place_by_key(job, &reader, error)
                                         : place_by_values(job, lengths.shortest, error);
    key_close(&reader);
    if (status < 0)
        return -1;
    target_sort_parts(job);
    bool is_uneven = lengths.shortest < lengths.longest;
    *last = (join_run){0};
    for (join_part *part = job->parts; part < job->parts + job->source_count && part->length > 0;
         part += last->count) {
        *last = target_run_from(job, part);
        if (target_compare(job, last, error) == 0)
            continue;
        if (error->kind != ERROR_CORRUPT)
            return -1;
        return is_uneven ? refuse_uneven(job, lengths, error) : name_difference(job, last, error);
    }
    return is_uneven && (last->start > lengths.shortest || last->end < lengths.longest)
               ? refuse_uneven(job, lengths, error)
               : 0;
}
