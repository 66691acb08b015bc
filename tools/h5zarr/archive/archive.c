#include "archive/archive.h"

#include "core/command.h"
#include "core/progress.h"
#include "core/setup.h"
#include "destination/destination.h"
#include "job/choices.h"

static int open_and_act(const archive_command *chosen, convert_job *job, const char *store,
                        error_report *error)
{
    hid_t file = H5Fopen(store, chosen->writes ? H5F_ACC_RDWR : H5F_ACC_RDONLY, job->access_list);
    if (file < 0)
        return convert_cannot("open", store, error);
    int code = chosen->act(job, store, file, error);
    target_forget(job);
    if (H5Fclose(file) < 0 && code >= 0)
        return error_from_hdf5(error, "cannot finish %s; run the same command again", store);
    return code;
}

static int work(const archive_command *chosen, convert_job *job, const char *store,
                error_report *error)
{
    char *options = text_format(error, "%s _append=on", setup_options()), *dimension = NULL;
    convert_destination destination = {store, .options = &job->options};
    int code = -1;
    /* The connector is part of this program. HDF5, which starts next, must not load the plugin. */
    unsetenv("HDF5_VOL_CONNECTOR");
    if (!options || options_parse(options, &job->options, error) < 0 ||
        convert_start_connector(options, job, error) < 0)
        goto done;
    /* The store's name follows the sources'. */
    for (size_t i = 0; i <= job->source_count; i++)
        if (source_inspect(job, job->source_names[i], error) < 0)
            goto done;
    if (chosen->writes &&
        (destination_locate(&destination, error) < 0 || destination_hold(&destination, error) < 0))
        goto done;
    if (variables_choose(job, error) < 0 ||
        (!job->join_dimension &&
         target_find_dimension(job, store, !chosen->writes, &dimension, error) < 0))
        goto done;
    if (dimension)
        job->join_dimension = dimension;
    code = open_and_act(chosen, job, store, error);
done:
    progress_clear();
    destination_free(&destination);
    id_close(job->access_list);
    id_close(job->source_access_list);
    free(dimension);
    free(options);
    return code;
}

int archive_run(const archive_command *chosen, int count, char **words)
{
    layout_choices choices = {0};
    convert_job job = {.source_names = words, .layout = &choices};
    const command_flag flags[] = {
        {"--append-dim", NULL, &job.join_dimension},
        {"--variables", NULL, &choices.variables.names},
        {0},
    };
    count = command_parse(count, words, flags);
    if (count < 0)
        return EXIT_USAGE;
    if (count < 2)
        return command_usage_error("%s takes a source and a store", chosen->name);
    job.source_count = (size_t)count - 1;
    error_report error;
    int code = work(chosen, &job, words[count - 1], &error);
    layout_free(&choices);
    return code < 0 ? command_fail(&error) : code;
}
