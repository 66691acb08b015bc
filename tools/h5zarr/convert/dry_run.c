#include "convert/dry_run.h"

#include "core/command.h"
#include "core/progress.h"
#include "join/join.h"
#include "join/survey.h"
#include "result/layout.h"
#include "result/preview.h"
#include "result/result.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/model.h"
#include "storage/model/object/object.h"
#include "vol/core/id.h"

#include <H5VLzarr.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static void refuse(void *context, const error_report *refusal)
{
    size_t *count = context;
    ++*count;
    progress_clear();
    fputs("refused: ", stdout);
    command_print(stdout, refusal->message);
    putchar('\n');
}

static int check_destination(convert_destination *destination, error_report *error)
{
    if (destination_check(destination, error) < 0)
        return -1;
    if (destination->is_url)
        return 0;
    char *folder = resolver_beside(destination->name, ".", error);
    int status = folder ? 0 : -1;
    if (folder && access(folder, W_OK | X_OK) < 0)
        status = error_system(error, errno, "cannot create %s", destination->given);
    free(folder);
    return status;
}

static void drop_unusable_sources(convert_job *job, const convert_destination *destination,
                                  size_t *refusals)
{
    size_t kept = 0;
    for (size_t i = 0; i < job->source_count; i++) {
        error_report refusal;
        char *name = job->source_names[i];
        if (source_inspect(job, name, &refusal) < 0 ||
            destination_check_apart(destination, name, &refusal) < 0)
            refuse(refusals, &refusal);
        else
            job->source_names[kept++] = name;
    }
    job->source_count = kept;
}

/* A mistake in the options would be repeated for every source, so the search ends with the second
 * that fails alike. */
static bool open_first_usable(convert_job *job, size_t *refusals)
{
    error_report refusal;
    char earlier[sizeof refusal.message] = "";
    for (; job->source_count > 0; job->source_names++, job->source_count--) {
        if (layout_open_first(job, &refusal) == 0)
            return true;
        source_close(&job->first);
        variables_free(&job->layout->variables);
        const char *name = job->source_names[0], *cause = refusal.message;
        if (strncmp(cause, name, strlen(name)) == 0)
            cause += strlen(name);
        if (strcmp(cause, earlier) == 0)
            return false;
        refuse(refusals, &refusal);
        snprintf(earlier, sizeof earlier, "%s", cause);
    }
    return false;
}

static void print_heading(const convert_job *job, const convert_destination *destination)
{
    progress_clear();
    command_print(stdout, destination->name);
    if (job->to_native)
        fputs(" would be a native file", stdout);
    else
        printf(" would be Zarr %d (%s)", job->options.format,
               destination->is_url                          ? "remote"
               : job->options.container == KV_CONTAINER_ZIP ? "zip"
                                                            : "directory");
    size_t count = 0;
    for (size_t i = 0; i < job->source_count; i++)
        count += !job->parts || !job->parts[i].is_refused;
    printf(", from %zu source%s\n", count, count == 1 ? "" : "s");
}

static int preview(const convert_job *job, hid_t result, error_report *error)
{
    if (job->to_native)
        return preview_native(job, result, error);
    model_file *model = handle_of_id(result)->file->model;
    return model_file_flush_whole(model, error) < 0
               ? -1
               : preview_store(job, result, model->store, error);
}

static int rehearse(convert_job *job, const convert_destination *destination, error_report *error)
{
    convert_result result = {0};
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    char *options = text_format(error, "%s _draft=on _dry=on", job->connector_options);
    /* HDF5's driver for memory would read a file that has the name. */
    char *name = text_format(error, "%s%s", destination->partial, job->to_native ? "/none" : "");
    int status = -1;
    job->options.is_dry = true;
    if (!options || !name)
        goto done;
    if (H5Pset_fapl_zarr(list, options) < 0 ||
        (job->to_native && H5Pset_fapl_core(list, 1 << 20, false) < 0)) {
        report_take(error, "cannot start the connector");
        goto done;
    }
    if (result_create(job, name, list, &result, error) < 0)
        goto done;
    print_heading(job, destination);
    status = preview(job, result.file, error);
done:
    id_close(result.file);
    id_close(list);
    free(result.empty);
    free(options);
    free(name);
    return status;
}

int dry_run(convert_job *job, convert_destination *destination, error_report *error)
{
    size_t refusals = 0;
    if (check_destination(destination, error) < 0)
        refuse(&refusals, error);
    drop_unusable_sources(job, destination, &refusals);
    if (open_first_usable(job, &refusals) &&
        (join_check(job, refuse, &refusals, error) < 0 || rehearse(job, destination, error) < 0))
        refuse(&refusals, error);
    if (refusals == 0)
        return 0;
    return error_set(error, ERROR_INVALID, "the conversion would be refused, for %zu reason%s",
                     refusals, refusals == 1 ? "" : "s");
}
