/* h5zarr append */
#include "storage/model/api/append.h"
#include "archive/archive.h"
#include "core/command.h"
#include "core/progress.h"
#include "job/choices.h"
#include "vol/core/id.h"

#include <sys/param.h>
#include <unistd.h>

static int begin(const convert_job *job, const char *store, hid_t file, error_report *error)
{
    const vol_handle *handle = handle_of_id(file);
    const char *slash = strrchr(job->join_dimension, '/');
    if (!handle || handle->tag != HANDLE_STORE)
        return error_set(error, ERROR_INVALID, "%s is a native file, not a store", store);
    model_append_begin(handle->file->model, slash ? slash + 1 : job->join_dimension);
    return 0;
}

/* Whatever --variables says, since a variable that did not grow would be padded with its fill. */
static int describe_all(convert_job *job, const char *store, hid_t file, error_report *error)
{
    variable_choice chosen = job->layout->variables;
    job->layout->variables = (variable_choice){0};
    int status = target_describe(job, store, file, error);
    job->layout->variables = chosen;
    return status;
}

static int check_fit(void *context, source_variable *opened, error_report *error)
{
    (void)context;
    if (variable_scan(opened, 0, error) == 0)
        return 0;
    if (opened->misfit != CF_FITS)
        error_format(error, ERROR_INVALID,
                     "%s; convert joins the store and the sources into one that holds it",
                     error->message);
    return -1;
}

static int extend(const convert_job *job, const source_dataset *dataset, hsize_t length,
                  error_report *error)
{
    hid_t id = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT);
    const vol_handle *handle = id < 0 ? NULL : handle_of_id(id);
    int status = -1;
    if (!handle)
        report_take(error, "cannot open it");
    else if (model_append_extend(handle->object, (unsigned)dataset->join_axis, length, error) == 0)
        status = join_write_encoding(dataset, id, error);
    id_close(id);
    return status < 0 ? error_wrap(error, "%s", dataset->path) : 0;
}

static int write_steps(const convert_job *job, const join_run *last, error_report *error)
{
    for (size_t i = 0; i < job->join->count; i++) {
        const join_variable *variable = &job->join->variables[i];
        if (variable->dataset->join_axis == NO_AXIS)
            continue;
        join_run lacking = *last;
        lacking.start = target_stored_length(job, variable);
        if (extend(job, variable->dataset, last->end, error) < 0 ||
            (variable_is_joined(variable) && join_copy(job, variable, &lacking, error) < 0))
            return -1;
    }
    return join_write_coverage(job, job->first.file, error);
}

static hsize_t count_new_steps(const convert_job *job, const join_run *last)
{
    hsize_t shortest = last->end;
    for (size_t i = 0; i < job->join->count; i++)
        if (variable_is_joined(&job->join->variables[i]))
            shortest = MIN(shortest, target_stored_length(job, &job->join->variables[i]));
    return last->end - shortest;
}

static int append(convert_job *job, const char *store, hid_t file, error_report *error)
{
    join_run last;
    if (begin(job, store, file, error) < 0 || describe_all(job, store, file, error) < 0 ||
        survey_start(job, JOIN_APPENDS, NULL, NULL, error) < 0 || survey_sources(job, error) < 0)
        return -1;
    for (size_t i = 0; i < job->source_count; i++)
        if (survey_values(job, &job->parts[i], check_fit, NULL, error) < 0)
            return -1;
    if (append_place(job, &last, error) < 0)
        return -1;
    unsigned long long steps = count_new_steps(job, &last);
    progress_start("appending", target_bytes(job, steps));
    /* Closing the store would show the new shapes, with fill where values have yet to be written.
     * Leaving it as a kill does shows nothing. */
    if (steps > 0 && write_steps(job, &last, error) < 0) {
        progress_clear();
        _exit(command_fail(error));
    }
    /* An append that was killed may have stored all but that. */
    if (steps == 0 && model_append_consolidate(handle_of_id(file)->file->model, error) < 0)
        return -1;
    if (H5Fflush(file, H5F_SCOPE_GLOBAL) < 0)
        return error_from_hdf5(error, "cannot finish %s; run the same command again", store);
    progress_clear();
    printf("%llu step%s appended%s\n", steps, steps == 1 ? "" : "s",
           steps == 0 && last.count > 0 ? ": the store has them already" : "");
    return EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    return archive_run(&(archive_command){"append", true, append}, count, words);
}

const command append_command = {
    "append", "add files to the end of a store",
    "Usage: h5zarr append [OPTION...] SOURCE... STORE\n\n"
    "Adds the sources to the end of a store, in the order of their coordinate and in the store's\n"
    "units and packing. A source that is there already changes nothing. One that differs, falls\n"
    "before the end or does not fit is refused. After a kill, run the same command "
    "again.\n\n" ARCHIVE_OPTIONS_HELP "\nExample:\n"
    "  h5zarr append 2024-03-02.nc s3://bucket/all.zarr\n",
    run};
