/* h5zarr convert: its start and its end. */
#include "common/encoding.h"
#include "common/runtime.h"
#include "convert/arguments.h"
#include "convert/dry_run.h"
#include "convert/run.h"
#include "core/command.h"
#include "core/peers.h"
#include "core/progress.h"
#include "join/join.h"

#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

/* Native HDF5 allocates and frees a buffer for each chunk that it decodes. Left to itself, glibc
 * gives each back to the kernel, and pays for fresh pages the next time. */
static void keep_freed_memory(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

/* Ranks that share cores share the threads too, unless the user has chosen their number. */
static int start_for_rank(const convert_arguments *arguments, convert_job *job, char **options,
                          error_report *error)
{
    runtime_configure(&(runtime_settings){0, peers_on_cores(), job->options.cache});
    *options = text_format(error, "threads=%u %s", runtime_threads(), arguments->options);
    return *options ? convert_start_connector(*options, job, error) : -1;
}

static int convert(const convert_arguments *arguments, convert_job *job, error_report *error)
{
    convert_destination destination = {0};
    char *options = NULL;
    int status = run_locate(arguments, job, &destination, error);
    const char *name = destination.name ? destination.name : arguments->destination;
    peers_group(stored_hash(name, strlen(name)));
    if (status == 0 && (start_for_rank(arguments, job, &options, error) < 0 ||
                        (!arguments->is_dry && run_check(job, &destination, error) < 0)))
        status = -1;
    keep_freed_memory();
    if (arguments->is_dry && status == 0 && peers_rank() == 0)
        status = dry_run(job, &destination, error);
    if ((status = peers_agree(status, error)) == 0 && !arguments->is_dry)
        status = run_convert(arguments, job, &destination, error);
    progress_clear();
    if (status == 0 && peers_rank() == 0)
        notes_print(&job->layout->notes);
    source_close(&job->first);
    destination_free(&destination);
    id_close(job->access_list);
    id_close(job->source_access_list);
    free(options);
    return status;
}

/* Of the ranks that have made one mistake, one reports it. */
static int parse(int count, char **words, convert_arguments *arguments, convert_job *job)
{
    uint64_t key = 0;
    for (int i = 0; i < count; i++)
        key = key * 31 + stored_hash(words[i], strlen(words[i]));
    peers_group(key);
    command_hide_usage_errors(peers_rank() > 0);
    return arguments_parse(count, words, arguments, job);
}

static int run(int count, char **words)
{
    convert_arguments arguments = {0};
    convert_job job = {0};
    error_report error;
    peers_start();
    int code = parse(count, words, &arguments, &job);
    /* The connector is part of this program. HDF5, which starts next, must not load the plugin. */
    unsetenv("HDF5_VOL_CONNECTOR");
    peers_group(0);
    if (peers_any(code != EXIT_SUCCESS))
        code = EXIT_USAGE;
    else if (convert(&arguments, &job, &error) < 0)
        code = peers_rank() == 0 ? command_fail(&error) : EXIT_FAILURE;
    join_free(&job);
    arguments_free(&arguments);
    peers_end();
    /* A shell stops its loop only for a child that died of the signal. */
    if (code != EXIT_SUCCESS)
        convert_raise_signal();
    /* See checkpoint_close. */
    if (code == EXIT_FAILURE && job.to_native) {
        fflush(stdout);
        _exit(code);
    }
    return code;
}

const command convert_command = {
    "convert", "copy HDF5 or netCDF files to a store, or a store to a file", CONVERT_HELP, run};
