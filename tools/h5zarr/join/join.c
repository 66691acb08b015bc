/* A new join: the order of its sources, and the encodings that hold them all. */
#include "join/reshape.h"
#include "join/survey.h"

#include <math.h>

/* The result has the structure and the attributes of this source. */
static int open_first(convert_job *job, size_t number, error_report *error)
{
    char *name = job->source_names[number];
    job->source_names[number] = job->source_names[0];
    job->source_names[0] = name;
    source_close(&job->first);
    return source_open(job, name, &job->first, error);
}

static int pass_empty_sources(convert_job *job, error_report *error)
{
    for (size_t i = 1; i < job->source_count && job->first.join_length == 0; i++) {
        convert_source source;
        bool has_steps =
            source_open(job, job->source_names[i], &source, error) == 0 && source.join_length > 0;
        source_close(&source);
        if (has_steps)
            return open_first(job, i, error);
    }
    return 0;
}

static size_t count_accepted(const convert_job *job)
{
    size_t count = 0;
    for (size_t i = 0; i < job->source_count; i++)
        count += !job->parts[i].is_refused;
    return count;
}

/* Before another survey, which is not to look at the sources that were refused. */
static void forget_survey(convert_job *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->source_count; i++)
        if (!job->parts[i].is_refused)
            job->source_names[kept++] = job->parts[i].name;
    job->source_count = kept;
    join_free(job);
}

/* Starts again where the reference is reshaped: once for a scalar coordinate, and once for what the
 * other sources need. */
static int survey(convert_job *job, join_refusal refuse, void *context, error_report *error)
{
    int direction = 0;
    for (int reshapes = 0;; reshapes++, forget_survey(job)) {
        if (survey_start(job, JOIN_CREATES, refuse, context, error) < 0 ||
            (!job->first.is_one_step && survey_sources(job, error) < 0))
            return -1;
        if (!reshape_is_needed(job) || count_accepted(job) == 0)
            return survey_order(job, &direction, error);
        if (reshapes == 2)
            return error_set(error, ERROR_UNSUPPORTED,
                             "%s: a dataset with several names cannot change its shape",
                             job->first.name);
        if (reshape_first(job, error) < 0)
            return -1;
    }
}

static int survey_from_earliest(convert_job *job, error_report *error)
{
    join_refusal refuse = job->join->refuse;
    void *context = job->join->context;
    if (job->parts->name == job->first.name || job->parts->length == 0)
        return 0;
    forget_survey(job);
    return open_first(job, 0, error) < 0 ? -1 : survey(job, refuse, context, error);
}

/* Any number but a long integer has its place among floats whose only mask is NaN. */
static void note_changes(join_variable *variable)
{
    const cf_encoding *common = &variable->encoding;
    bool holds_all =
        common->number.is_float && !common->time.step &&
        (common->mask_count == 0 || (common->mask_count == 1 && isnan(*common->masks)));
    variable_update_type(variable);
    variable->is_recoded |= !cf_needs_no_recoding(&variable->own, common);
    variable->may_not_fit =
        variable->is_recoded && common->kind == CF_NUMBER && (variable->may_not_fit || !holds_all);
}

/* A time and its bounds must have the same units. */
static void share_units(join_plan *plan, const join_variable *changed)
{
    const join_variable *head = changed->parent ? changed->parent : changed;
    for (join_variable *other = plan->variables; other < plan->variables + plan->count; other++) {
        if (other == changed || (other != head && other->parent != head) ||
            !variable_is_joined(other) || !changed->own.time.step ||
            !time_is_same(&other->own.time, &changed->own.time))
            continue;
        other->encoding.time = changed->encoding.time;
        memcpy(other->encoding.units, changed->encoding.units, sizeof other->encoding.units);
        note_changes(other);
    }
}

typedef struct fitting {
    join_plan *plan;
    bool has_changed;
} fitting;

static int make_fit(void *context, source_variable *opened, error_report *error)
{
    fitting *work = context;
    join_variable *variable = opened->variable->dataset->variable;
    while (variable_scan(opened, 0, error) < 0) {
        if (!cf_loosen(&variable->encoding, opened->misfit))
            return -1;
        work->has_changed = true;
        opened->has_same_type = false;
        note_changes(variable);
        share_units(work->plan, variable);
    }
    return 0;
}

/* Each change of an encoding may undo the fit of an earlier source. */
static int choose_encodings(convert_job *job, error_report *error)
{
    fitting work = {job->join, true};
    for (size_t i = 0; i < job->join->count; i++)
        note_changes(&job->join->variables[i]);
    while (work.has_changed) {
        work.has_changed = false;
        for (join_part *part = job->parts; part < job->parts + job->source_count; part++)
            if (survey_values(job, part, make_fit, &work, error) < 0 &&
                survey_refuse(job, part, error) < 0)
                return -1;
    }
    return 0;
}

static void lengthen_datasets(convert_job *job)
{
    hsize_t length = 0;
    for (size_t i = 0; i < job->source_count; length += job->parts[i++].length)
        job->parts[i].start = length;
    for (size_t i = 0; i < job->first.count; i++) {
        source_dataset *dataset = &job->first.datasets[i];
        if (dataset->join_axis != NO_AXIS)
            dataset->whole.shape[dataset->join_axis] = length;
    }
}

int join_check(convert_job *job, join_refusal refuse, void *context, error_report *error)
{
    if (job->join_dimension) {
        if (pass_empty_sources(job, error) < 0 || survey(job, refuse, context, error) < 0 ||
            survey_from_earliest(job, error) < 0 || choose_encodings(job, error) < 0)
            return -1;
        lengthen_datasets(job);
    }
    for (size_t i = 0; i < job->first.count; i++)
        job->total_bytes += source_bytes(&job->first.datasets[i]);
    return 0;
}

int join_sources(convert_job *job, error_report *error)
{
    return join_check(job, NULL, NULL, error);
}

void join_adjust_type(const source_dataset *dataset, hid_t *type)
{
    const join_variable *variable = dataset ? dataset->variable : NULL;
    hid_t changed = variable ? cf_new_type(&variable->own, &variable->encoding) : 0;
    if (changed > 0) {
        id_close(*type);
        *type = changed;
    }
}

int join_set_fill(const source_dataset *dataset, hid_t list, error_report *error)
{
    const join_variable *variable = dataset->variable;
    return variable ? cf_set_fill(&variable->own, &variable->encoding, variable->type, list, error)
                    : 0;
}

int join_write_encoding(const source_dataset *dataset, hid_t copy, error_report *error)
{
    const join_variable *variable = dataset->variable;
    return variable ? cf_encoding_write(&variable->own, &variable->encoding, copy, error) : 0;
}

int join_write_coverage(const convert_job *job, hid_t result, error_report *error)
{
    return job->join ? cf_coverage_write(&job->join->coverage, result, error) : 0;
}
