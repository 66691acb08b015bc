/* h5zarr convert: the order of the work. */
#include "convert/convert.h"

#include "convert/arguments.h"
#include "convert/join.h"
#include "convert/plain.h"
#include "core/command.h"
#include "core/progress.h"
#include "core/store.h"

#include <H5VLzarr.h>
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

static int strip(named_store *store, void *context, error_report *error)
{
    (void)context;
    return plain_strip(store->keys, store->root.format, error);
}

static int build_result(convert_job *job, const convert_destination *destination,
                        error_report *error)
{
    destination_clear_partial(job, destination);
    if (permissions_pass_on(job, destination, error) < 0 ||
        convert_into(job, destination->partial, error) < 0)
        return -1;
    if (job->verifies && convert_verify(job, destination->partial, error) < 0)
        return -1;
    /* Only now, since the comparison needs the exact types that hints give. */
    return job->layout->is_plain ? store_apply(destination->partial, KV_WRITE, strip, NULL, error)
                                 : 0;
}

int convert_start_connector(const char *options, convert_job *job, error_report *error)
{
    char *for_sources = text_format(error, "%s _source=on", options);
    if (!for_sources)
        return -1;
    bool failed = H5Eset_auto2(H5E_DEFAULT, NULL, NULL) < 0 ||
                  (job->access_list = H5Pcreate(H5P_FILE_ACCESS)) < 0 ||
                  H5Pset_fapl_zarr(job->access_list, options) < 0 ||
                  (job->source_access_list = H5Pcreate(H5P_FILE_ACCESS)) < 0 ||
                  H5Pset_fapl_zarr(job->source_access_list, for_sources) < 0;
    free(for_sources);
    return failed ? error_from_hdf5(error, "cannot start the connector") : 0;
}

static int convert(const convert_arguments *arguments, convert_job *job, error_report *error)
{
    convert_destination destination = {0};
    int status = -1;
    if (convert_start_connector(arguments->options, job, error) < 0 ||
        destination_prepare(job, arguments->destination, arguments->force, &destination, error) <
            0 ||
        permissions_check(&destination, error) < 0 || layout_open_first(job, error) < 0)
        goto done;

    convert_catch_signals();
    keep_freed_memory();
    bool is_built = build_result(job, &destination, error) == 0;
    /* The destination may be the source itself. */
    source_close(&job->first);
    /* An interruption replaces any other error, so that its message is just "interrupted". */
    if (convert_check_interrupt(error) < 0 || !is_built)
        destination_discard(job, &destination);
    else
        status = destination_commit(job, &destination, error);
    if (status == 0)
        notes_print(&job->layout->notes);
done:
    source_close(&job->first);
    destination_free(&destination);
    id_close(job->access_list);
    id_close(job->source_access_list);
    progress_clear();
    return status;
}

static int run(int count, char **words)
{
    convert_arguments arguments = {0};
    convert_job job = {0};
    error_report error;
    int code = arguments_parse(count, words, &arguments, &job);
    /* The connector is part of this program. HDF5, which starts next, must not load the plugin. */
    unsetenv("HDF5_VOL_CONNECTOR");
    if (code == EXIT_SUCCESS && convert(&arguments, &job, &error) < 0)
        code = command_fail(&error);
    join_free(&job);
    arguments_free(&arguments);
    /* A shell stops its loop only for a child that died of the signal. */
    if (code != EXIT_SUCCESS)
        convert_raise_signal();
    return code;
}

const command convert_command = {
    "convert", "copy HDF5 or netCDF-4 files to a store, or a store to a file", CONVERT_HELP, run};
