#include "join/survey.h"

#include "job/choices.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_UNWRITTEN_BYTES = 256 << 20
};

int survey_start(convert_job *job, join_purpose purpose, join_refusal refuse, void *context,
                 error_report *error)
{
    join_plan *plan = job->join = calloc(1, sizeof *plan);
    job->parts = calloc(job->source_count, sizeof *job->parts);
    if (!plan || !job->parts ||
        !(plan->variables = calloc(job->first.count + 1, sizeof *plan->variables)))
        return error_no_memory(error);
    plan->count = job->first.count;
    plan->purpose = purpose;
    plan->refuse = refuse;
    plan->context = context;
    for (size_t i = 0; i < job->source_count; i++)
        job->parts[i] = (join_part){.name = job->source_names[i], .start = i};
    if (variables_describe(&job->first, plan->variables, error) < 0 ||
        cf_coverage_read(job->first.file, &plan->coverage, error) < 0)
        return -1;
    return job->join_dimension ? key_choose(&job->first, job->join_dimension, &plan->key, error)
                               : 0;
}

void join_free(convert_job *job)
{
    join_plan *plan = job->join;
    for (size_t i = 0; plan && i < plan->count; i++)
        variable_free(&plan->variables[i]);
    if (plan) {
        free(plan->variables);
        free(plan->labels);
    }
    free(plan);
    free(job->parts);
    job->join = NULL;
    job->parts = NULL;
}

int survey_refuse(const convert_job *job, join_part *part, error_report *error)
{
    if (!job->join->refuse || convert_check_interrupt(error) < 0)
        return -1;
    job->join->refuse(job->join->context, error);
    if (part) {
        part->is_refused = true;
        part->length = 0;
    }
    return 0;
}

/* Both lists are in the order of their paths, so a search goes on from where the last one ended. */
static const source_dataset *find_path(const convert_source *source, const char *path, size_t *next)
{
    for (size_t i = 0; i < source->count; i++) {
        size_t at = (*next + i) % source->count;
        if (strcmp(source->datasets[at].path, path) == 0) {
            *next = at + 1;
            return &source->datasets[at];
        }
    }
    return NULL;
}

static bool is_placeholder(const convert_source *source, const source_dataset *dataset)
{
    cf_encoding encoding;
    hid_t id = H5Dopen2(source->file, dataset->path, H5P_DEFAULT);
    bool is = cf_encoding_read(id, NULL, &encoding, ERROR_IGNORED) == 0 && encoding.is_placeholder;
    id_close(id);
    return is;
}

/* A verification passes over what a source never wrote where that has no defined value, and in a
 * large dataset, which may be far larger than its file. */
static bool compares_unwritten(const source_variable *opened, const source_dataset *dataset)
{
    H5D_fill_time_t time = H5D_FILL_TIME_NEVER;
    hid_t list = H5Dget_create_plist(opened->id);
    H5Pget_fill_time(list, &time);
    id_close(list);
    return opened->job->join->purpose != JOIN_VERIFIES ||
           (time != H5D_FILL_TIME_NEVER && source_bytes(dataset) <= MOST_UNWRITTEN_BYTES);
}

/* A scalar coordinate of time, such as a forecast's start, may change from one source to the next.
 */
static bool may_gain_dimension(const source_variable *opened)
{
    const join_variable *variable = opened->variable;
    return opened->job->join->purpose == JOIN_CREATES && !opened->job->first.joins_by_place &&
           variable->is_coordinate && variable->own.time.step && opened->whole.rank == 0;
}

/* For a variable that lacks the dimension, and so is the same in every source. */
static int compare_whole(source_variable *opened, const source_dataset *dataset,
                         error_report *error)
{
    const convert_job *job = opened->job;
    bool is_plain = variable_is_plain(opened);
    const dataset_pair pair = {job, dataset, opened->id,
                               .copy = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT)};
    int status =
        is_plain ? convert_compare_values(&pair, compares_unwritten(opened, dataset), error) : 0;
    /* Other bytes may yet mean the same. */
    if (!is_plain || (status < 0 && error->kind == ERROR_CORRUPT))
        status = variable_scan(opened, pair.copy, error);
    id_close(pair.copy);
    if (status < 0 && error->kind == ERROR_CORRUPT && may_gain_dimension(opened)) {
        opened->variable->dataset->variable->gains_dimension = true;
        return 0;
    }
    if (status < 0 && opened->misfit != CF_FITS)
        error_prepend(error, "its values differ");
    if (status < 0 && error->kind == ERROR_CORRUPT && job->join->purpose != JOIN_VERIFIES)
        error_format(error, ERROR_INVALID, "%s, and it lacks the dimension %s", error->message,
                     job->join_dimension);
    return status;
}

/* Lengthens the dimension of a variable's characters, until it holds the source's strings. */
static int fit_strings(source_variable *opened, error_report *error)
{
    hsize_t *width = &opened->variable->string_length->width, own = opened->encoding.text.size;
    while (variable_scan(opened, 0, error) < 0) {
        if (opened->misfit != CF_TOO_LONG)
            return -1;
        *width = own > *width ? own : 2 * *width;
    }
    return 0;
}

static int adapt(join_purpose purpose, join_variable *variable, source_variable *opened,
                 error_report *error)
{
    cf_encoding *common = &variable->encoding;
    const cf_encoding *other = &opened->encoding;
    if (purpose == JOIN_CREATES && !opened->to_characters)
        cf_merge(common, other);
    else if (purpose == JOIN_APPENDS)
        cf_widen_ranges(common, other);
    variable->is_rearranged |= opened->is_transposed || variable_changes_strings(opened);
    variable->is_repeated |= opened->is_repeated;
    variable->is_recoded |= !variable_is_plain(opened);
    variable->may_not_fit |= purpose == JOIN_CREATES
                                 ? other->number.size == 8 && !other->number.is_float
                                 : !cf_needs_no_recoding(other, common);
    return purpose == JOIN_CREATES && opened->to_characters ? fit_strings(opened, error) : 0;
}

/* --plain gives strings in records a fixed width, so records are compared in the source's type. */
static void adopt_record_type(const convert_source *source, join_variable *variable)
{
    hid_t id = H5Dopen2(source->file, variable->dataset->path, H5P_DEFAULT), type = H5Dget_type(id);
    if (H5Tget_class(type) == H5T_COMPOUND &&
        H5Tget_nmembers(type) == H5Tget_nmembers(variable->type)) {
        id_close(variable->type);
        variable->type = H5Tcopy(type);
        variable->dataset->element_size = H5Tget_size(type);
    }
    id_close(type);
    id_close(id);
}

static int survey_variable(const convert_job *job, const convert_source *source,
                           const source_dataset *dataset, join_variable *variable,
                           error_report *error)
{
    int axis = variable->dataset->join_axis;
    source_variable opened;
    int status = -1;
    bool is_open = variable_open(job, variable, source, true, &opened, error) == 0;
    if (opened.encoding.is_placeholder)
        error_format(error, ERROR_INVALID, "only one of them has values for this dimension");
    if (!is_open || opened.encoding.is_placeholder)
        goto done;
    if (dataset->join_axis != (axis == NO_AXIS ? NO_AXIS : opened.axis_of[axis])) {
        error_format(error, ERROR_INVALID, "it has other dimensions");
    } else if (axis == NO_AXIS) {
        status = source == &job->first ? 0 : compare_whole(&opened, dataset, error);
    } else if (dataset->has_references && job->join->purpose != JOIN_VERIFIES) {
        error_format(error, ERROR_UNSUPPORTED, "references cannot be joined");
    } else {
        status = adapt(job->join->purpose, variable, &opened, error);
    }
done:
    id_close(opened.id);
    return status < 0 ? error_wrap(error, "%s", dataset->path) : 0;
}

/* A verification names every difference, and a join only a source's first. */
static int note_difference(const convert_job *job, const convert_source *source, join_part *part,
                           error_report *error)
{
    error_prepend(error, "%s does not match %s", source->name, job->first.name);
    return job->join->purpose == JOIN_VERIFIES ? survey_refuse(job, part, error) : -1;
}

static int explain_absence(const convert_job *job, const char *path, error_report *error)
{
    if (job->join->purpose == JOIN_CREATES)
        return error_set(error, ERROR_INVALID, "only one of them has %s", path);
    if (!variables_keep(&job->layout->variables, path))
        return error_set(error, ERROR_INVALID, "the store has %s, which --variables leaves out",
                         path);
    return error_set(error, ERROR_INVALID, "%s is missing from the source", path);
}

static int survey_variables(const convert_job *job, const convert_source *source, join_part *part,
                            error_report *error)
{
    const join_plan *plan = job->join;
    /* The first source tells which of a store's variables are to be verified. */
    bool chooses = plan->purpose == JOIN_VERIFIES && part == job->parts;
    size_t next = 0;
    for (join_variable *variable = plan->variables; variable < plan->variables + plan->count;
         variable++) {
        const char *path = variable->dataset->path;
        const source_dataset *dataset = find_path(source, path, &next);
        /* A store may have gained variables since. */
        variable->is_left_out |= !dataset && chooses;
        if (variable->is_left_out ||
            (!dataset && plan->purpose == JOIN_APPENDS && !variable_is_joined(variable)))
            continue;
        if (dataset && chooses && H5Tget_class(variable->type) == H5T_COMPOUND)
            adopt_record_type(source, variable);
        int status = dataset ? survey_variable(job, source, dataset, variable, error)
                             : explain_absence(job, path, error);
        if (status < 0 &&
            note_difference(job, source, variable_is_joined(variable) ? part : NULL, error) < 0)
            return -1;
    }
    return 0;
}

static int refuse_strays(const convert_job *job, const convert_source *source, error_report *error)
{
    size_t next = 0;
    for (size_t i = 0; i < source->count; i++) {
        const source_dataset *dataset = &source->datasets[i];
        const source_dataset *known = find_path(&job->first, dataset->path, &next);
        if ((known && !known->variable->is_left_out) || is_placeholder(source, dataset))
            continue;
        if (job->join->purpose == JOIN_CREATES)
            error_format(error, ERROR_INVALID, "only one of them has %s", dataset->path);
        else
            error_format(error, ERROR_INVALID,
                         "%s is missing from the store; --variables leaves variables out",
                         dataset->path);
        if (note_difference(job, source, NULL, error) < 0)
            return -1;
    }
    return 0;
}

static int survey_source(convert_job *job, const convert_source *source, join_part *part,
                         error_report *error)
{
    part->length = source->join_length;
    /* It adds nothing, and xarray gives it whatever types and units. */
    if (job->join_dimension && part->length == 0)
        return 0;
    if (survey_variables(job, source, part, error) < 0 || refuse_strays(job, source, error) < 0 ||
        survey_read_key(job, source, part, error) < 0)
        return -1;
    return cf_coverage_widen(&job->join->coverage, source->file, error);
}

int survey_sources(convert_job *job, error_report *error)
{
    for (join_part *part = job->parts; part < job->parts + job->source_count; part++) {
        bool is_reference = job->join->purpose == JOIN_CREATES && part->name == job->first.name &&
                            !job->first.is_reshaped;
        convert_source source = {0};
        int status = -1;
        if (is_reference || (source_open(job, part->name, &source, error) == 0 &&
                             source_check_codecs(&source, error) == 0))
            status = survey_source(job, is_reference ? &job->first : &source, part, error);
        source_close(&source);
        if ((status < 0 && survey_refuse(job, part, error) < 0) ||
            convert_check_interrupt(error) < 0)
            return -1;
    }
    return 0;
}

int survey_values(const convert_job *job, const join_part *part, fit_check check, void *context,
                  error_report *error)
{
    const join_plan *plan = job->join;
    convert_source source = {.name = part->name};
    int status = 0;
    for (size_t i = 0; i < plan->count && status == 0 && part->length > 0; i++) {
        const join_variable *variable = &plan->variables[i];
        source_variable opened = {0};
        if (!variable->may_not_fit)
            continue;
        /* Only axes that are matched by name need the list of its datasets. */
        if ((!source.file && (status = source_file_open(part->name, job->source_access_list,
                                                        &source.file, error)) < 0) ||
            (variable->is_rearranged && source.count == 0 &&
             (status = source_describe(job, &source, error)) < 0))
            break;
        status = variable_open(job, variable, &source, variable->is_rearranged, &opened, error);
        if (status == 0 && !cf_needs_no_recoding(&opened.encoding, &variable->encoding))
            status = check(context, &opened, error);
        id_close(opened.id);
        if (status < 0)
            error_prepend(error, "%s: %s", part->name, variable->dataset->path);
    }
    source_close(&source);
    return status;
}
