/* The order of the sources, by their keys. */
#include "join/survey.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct source_label {
    uint64_t hash;
    size_t source;
} source_label;

static int note_labels(join_plan *plan, key_reader *reader, const join_part *part,
                       error_report *error)
{
    if (array_reserve(&plan->labels, &plan->label_capacity, plan->label_count + part->length,
                      sizeof *plan->labels, error) < 0)
        return -1;
    for (hsize_t step = 0; step < part->length; step++) {
        long double hash;
        if (key_read(reader, step, &hash, error) < 0)
            return -1;
        plan->labels[plan->label_count++] =
            (source_label){isnan(hash) ? 0 : (uint64_t)hash, part->start};
    }
    return 0;
}

static int read_span(join_plan *plan, key_reader *reader, join_part *part, error_report *error)
{
    key_span *span = &part->span;
    if (key_read(reader, 0, &span->first, error) < 0 ||
        key_read_last(reader, part->length, &span->last, error) < 0)
        return -1;
    if (!plan->key.is_coordinate)
        return key_find_earliest(reader, part->length, span, error);
    if (plan->purpose == JOIN_VERIFIES)
        return 0;
    return plan->key.is_labels ? note_labels(plan, reader, part, error)
                               : key_find_direction(reader, part->length, &span->direction, error);
}

static int compare_coordinates(hid_t file, const char *first, const char *second, bool *are_equal,
                               error_report *error)
{
    key_reader a, b = {0};
    int status = -1;
    if (key_open(file, first, true, KEY_SCAN_WIDTH, &a, error) < 0 ||
        key_open(file, second, true, KEY_SCAN_WIDTH, &b, error) < 0)
        goto done;
    *are_equal = !a.encoding.is_placeholder && !b.encoding.is_placeholder &&
                 a.whole.shape[0] == b.whole.shape[0];
    for (hsize_t step = 0; *are_equal && step < a.whole.shape[0]; step++) {
        long double left, right;
        if (key_read(&a, step, &left, error) < 0 || key_read(&b, step, &right, error) < 0)
            goto done;
        *are_equal = left == right;
    }
    status = 0;
done:
    key_close(&a);
    key_close(&b);
    return status;
}

/* Several groups may each have a dimension of this name. Equal coordinates show that they are one.
 */
static int check_one_dimension(const convert_source *source, const char *dimension,
                               error_report *error)
{
    const char *first = NULL;
    for (size_t i = 0; dimension && i < source->count; i++) {
        const char *path = source->datasets[i].path;
        bool are_equal = true;
        if (source->datasets[i].join_axis != 0 || strcmp(strrchr(path, '/') + 1, dimension) != 0)
            continue;
        if (first && compare_coordinates(source->file, first, path, &are_equal, error) < 0)
            return -1;
        if (!are_equal)
            return error_set(
                error, ERROR_INVALID,
                "both %s and %s are named %s, and have no common coordinate: give the path", first,
                path, dimension);
        first = first ? first : path;
    }
    return 0;
}

int survey_read_key(const convert_job *job, const convert_source *source, join_part *part,
                    error_report *error)
{
    const join_key *key = &job->join->key;
    if (check_one_dimension(source, job->join_dimension, error) < 0)
        return error_wrap(error, "%s", source->name);
    if (!key->variable || key->variable->is_left_out || part->length == 0)
        return 0;
    const char *path = key->variable->dataset->path;
    key_reader reader;
    bool failed =
        key_open(source->file, path, key->is_labels, KEY_SCAN_WIDTH, &reader, error) < 0 ||
        read_span(job->join, &reader, part, error) < 0;
    key_close(&reader);
    return failed ? error_wrap(error, "%s: %s", source->name, path) : 0;
}

static int compare_labels(const void *a, const void *b)
{
    const source_label *left = a, *right = b;
    return (left->hash > right->hash) - (left->hash < right->hash);
}

bool survey_has_label(const convert_job *job, long double label)
{
    const join_plan *plan = job->join;
    return !isnan(label) && plan->label_count > 0 &&
           bsearch(&(source_label){.hash = (uint64_t)label}, plan->labels, plan->label_count,
                   sizeof *plan->labels, compare_labels);
}

static int refuse_repeated_labels(const convert_job *job, error_report *error)
{
    const join_plan *plan = job->join;
    if (plan->label_count > 0)
        qsort(plan->labels, plan->label_count, sizeof *plan->labels, compare_labels);
    for (size_t i = 1; i < plan->label_count; i++) {
        const source_label *label = &plan->labels[i];
        join_part *part = &job->parts[label->source];
        if (label->hash != label[-1].hash || part->is_refused)
            continue;
        error_format(error, ERROR_INVALID, "%s repeats a value of %s that %s has", part->name,
                     plan->key.variable->dataset->path, job->parts[label[-1].source].name);
        if (survey_refuse(job, part, error) < 0)
            return -1;
    }
    return 0;
}

/* The direction is 0 to keep the order given. */
static int compare_parts(const void *a, const void *b, void *direction)
{
    const join_part *left = a, *right = b;
    long double difference = (left->span.first - right->span.first) * *(int *)direction;
    if ((left->length == 0) != (right->length == 0))
        return left->length == 0 ? 1 : -1;
    if (left->length > 0 && (difference < 0 || difference > 0))
        return difference < 0 ? -1 : 1;
    return (left->start > right->start) - (left->start < right->start);
}

static int agree_on_direction(const convert_job *job, int *direction, error_report *error)
{
    const char *model = job->first.name;
    for (join_part *part = job->parts; part < job->parts + job->source_count; part++) {
        if (part->length > 0 && *direction == 0) {
            *direction = part->span.direction;
            model = part->name;
        }
        if (part->length == 0 || part->span.direction != -*direction || *direction == 0)
            continue;
        error_format(error, ERROR_INVALID, "%s does not match %s: %s runs the other way",
                     part->name, model, job->join->key.variable->dataset->path);
        if (survey_refuse(job, part, error) < 0)
            return -1;
    }
    *direction += *direction == 0;
    return 0;
}

static int refuse_overlaps(const convert_job *job, int direction, error_report *error)
{
    const join_part *previous = job->parts;
    for (join_part *part = job->parts + 1; part < job->parts + job->source_count; part++) {
        if (part->length == 0 || (part->span.first - previous->span.last) * direction > 0) {
            previous = part;
            continue;
        }
        bool repeats =
            part->span.first == previous->span.first && part->span.last == previous->span.last;
        error_format(error, ERROR_INVALID, "%s %s %s in %s", part->name,
                     repeats ? "repeats" : "overlaps", previous->name,
                     job->join->key.variable->dataset->path);
        if (survey_refuse(job, part, error) < 0)
            return -1;
    }
    return 0;
}

static void sort_parts(const convert_job *job, int direction)
{
    qsort_r(job->parts, job->source_count, sizeof *job->parts, compare_parts, &direction);
}

int survey_order(convert_job *job, int *direction, error_report *error)
{
    const join_key *key = &job->join->key;
    bool has_order = key->variable && !key->is_labels;
    bool sorts = has_order && (key->is_coordinate || job->join->purpose == JOIN_APPENDS);
    /* Dates in text name their steps. Other times may be shared, as by two instruments. */
    if (sorts || (has_order && key->variable->own.kind == CF_TEXT)) {
        if (agree_on_direction(job, direction, error) < 0)
            return -1;
        sort_parts(job, *direction);
        if (refuse_overlaps(job, *direction, error) < 0)
            return -1;
    } else if (refuse_repeated_labels(job, error) < 0) {
        return -1;
    }
    if (!sorts)
        sort_parts(job, *direction = 0);
    for (size_t i = 0; i < job->source_count; i++)
        job->source_names[i] = job->parts[i].name;
    return 0;
}
