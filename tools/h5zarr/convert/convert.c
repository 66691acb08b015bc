/* h5zarr convert: its arguments, and the order of the work. */
#include "convert/convert.h"

#include "common/encoding.h"
#include "core/command.h"
#include "core/progress.h"
#include "core/setup.h"
#include "storage/kv/resolver/programs.h"
#include "storage/kv/resolver/resolver.h"

#include <H5VLzarr.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

static const char HELP[] =
    "Usage: h5zarr convert [OPTION...] SOURCE DESTINATION\n"
    "       h5zarr convert [OPTION...] SOURCE... DESTINATION --append-dim NAME\n"
    "\n"
    "Copies an HDF5 or netCDF-4 file to a store, a store to such a file, or a store to a store.\n"
    "DESTINATION is a native file when it ends in .h5, .hdf5, .nc or .nc4, and a store otherwise.\n"
    "A store is one file when it ends in .zip or .ozx, or as above with --to store, and a\n"
    "directory otherwise. It appears only once it is complete.\n"
    "\n"
    "  --append-dim NAME          join the sources along this dimension, in the order given\n"
    "  --chunks NAME=LENGTH,...   chunk lengths along these dimensions\n"
    "  --compressor NAME[:LEVEL]  none, zstd, gzip or blosc, in place of the source's filters\n"
    "  --force                    replace a file or store at DESTINATION\n"
    "  --format 3|2               the Zarr version of a store at DESTINATION\n"
    "  --to store|native          what DESTINATION is, whatever its name\n"
    "  --verify                   read the result back, and compare it with the sources\n"
    "\n"
    "Examples:\n"
    "  h5zarr convert ocean.nc ocean.zarr --compressor zstd --verify\n"
    "  h5zarr convert *.nc s3://bucket/all.zarr --append-dim time --chunks time=365,lat=50\n"
    "  h5zarr convert ocean.zarr ocean.zarr.zip\n"
    "  h5zarr convert ocean.zarr ocean.h5\n";

typedef struct convert_arguments {
    const char *destination;
    const char *chunks;
    const char *compressor;
    const char *format;
    const char *to;
    bool force;
} convert_arguments;

/* Native HDF5 allocates and frees a buffer for each chunk that it decodes. Left to itself, glibc
 * gives each back to the kernel, and pays for fresh pages the next time. */
static void keep_freed_memory(void)
{
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

static bool has_suffix(const char *name, const char *one, const char *other)
{
    const char *suffix = strrchr(name, '.');
    return suffix && (ascii_casecmp(suffix, one) == 0 || ascii_casecmp(suffix, other) == 0);
}

static bool has_netcdf_suffix(const char *name)
{
    return has_suffix(name, ".nc", ".nc4");
}

static bool has_native_suffix(const char *name)
{
    return has_suffix(name, ".h5", ".hdf5") || has_netcdf_suffix(name);
}

/* No program waits for a file here, so a name that says nothing gives a directory. Behind a pointer
 * file or a symbolic link, the name of the target counts. */
static const char *container_for(const char *destination)
{
    char *location = resolver_locate(destination, &(kv_settings){.connections = 1}, ERROR_IGNORED);
    bool is_one_file =
        location && !resolver_is_url(location) && destination[strlen(destination) - 1] != '/' &&
        (resolver_container_named(location) == KV_CONTAINER_ZIP || has_native_suffix(location));
    free(location);
    return is_one_file ? "zip" : "directory";
}

/* Gives the connector's options, from malloc, or NULL when an argument is wrong. */
static char *interpret(const convert_arguments *arguments, convert_job *job, error_report *error)
{
    const char *to = arguments->to, *compressor = arguments->compressor;
    if (to && strcmp(to, "store") != 0 && strcmp(to, "native") != 0) {
        error_format(error, ERROR_INVALID, "--to takes store or native, not \"%s\"", to);
        return NULL;
    }
    if (compressor && strchr(compressor, '=')) {
        error_format(error, ERROR_INVALID, "--compressor takes NAME[:LEVEL], not \"%s\"",
                     compressor);
        return NULL;
    }
    job->to_native = to ? strcmp(to, "native") == 0 : has_native_suffix(arguments->destination);
    const char *format = arguments->format;
    if (format && (job->to_native || (strcmp(format, "3") != 0 && strcmp(format, "2") != 0))) {
        error_format(error, ERROR_INVALID, "--format takes 3 or 2, and applies only to a store");
        return NULL;
    }
    if (arguments->chunks && layout_parse_chunks(arguments->chunks, job, error) < 0)
        return NULL;
    if (options_parse(setup_options(), &job->options, error) < 0)
        return NULL;
    /* The container is named, since the result is built under another name. */
    bool chooses = job->options.container == KV_CONTAINER_AUTO;
    bool to_netcdf = job->to_native && has_netcdf_suffix(arguments->destination);
    if (to_netcdf)
        programs_write_for_netcdf();
    /* Any other file is likely to be read by h5py. The user's own text= comes later, and wins. */
    char *options = text_format(
        error, "text=%s %s create=%s %s%s %s%s %s%s", to_netcdf ? "char" : "string",
        setup_options(), job->to_native ? "suffix" : "all", chooses ? "container=" : "",
        chooses ? container_for(arguments->destination) : "", compressor ? "compressor=" : "",
        compressor ? compressor : "", format ? "format=" : "", format ? format : "");
    if (options && options_parse(options, &job->options, error) == 0)
        return options;
    free(options);
    return NULL;
}

static int build_result(convert_job *job, const convert_destination *destination,
                        error_report *error)
{
    destination_clear_partial(job, destination);
    if (permissions_pass_on(job, destination, error) < 0 ||
        convert_into(job, destination->partial, error) < 0)
        return -1;
    return job->verifies ? convert_verify(job, destination->partial, error) : 0;
}

static int start_connector(const char *options, convert_job *job, error_report *error)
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

static int convert(const convert_arguments *arguments, const char *options, convert_job *job,
                   error_report *error)
{
    convert_destination destination = {0};
    int status = -1;
    if (start_connector(options, job, error) < 0 ||
        destination_prepare(job, arguments->destination, arguments->force, &destination, error) <
            0 ||
        permissions_check(&destination, error) < 0 ||
        source_open(job, job->source_names[0], &job->first, error) < 0 ||
        layout_check_chunks(job, error) < 0)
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
    convert_job job = {.source_names = words};
    const command_flag flags[] = {
        {"--append-dim", NULL, &job.join_dimension},
        {"--chunks", NULL, &arguments.chunks},
        {"--compressor", NULL, &arguments.compressor},
        {"--force", &arguments.force, NULL},
        {"--format", NULL, &arguments.format},
        {"--to", NULL, &arguments.to},
        {"--verify", &job.verifies, NULL},
        {0},
    };
    count = command_parse(count, words, flags);
    if (count < 0)
        return EXIT_USAGE;
    if (count < 2)
        return command_usage_error("convert takes a source and a destination");
    if (count > 2 && !job.join_dimension)
        return command_usage_error("several sources need --append-dim");
    job.source_count = (size_t)count - 1;
    arguments.destination = words[count - 1];

    error_report error;
    char *options = interpret(&arguments, &job, &error);
    /* The connector is part of this program. HDF5, which starts next, must not load the plugin. */
    unsetenv("HDF5_VOL_CONNECTOR");
    int code = options ? EXIT_SUCCESS : command_usage_error("%s", error.message);
    if (options && convert(&arguments, options, &job, &error) < 0)
        code = command_fail(&error);
    for (size_t i = 0; i < job.chunk_rule_count; i++)
        free(job.chunk_rules[i].dimension);
    free(job.chunk_rules);
    free(job.join_starts);
    free(options);
    /* A shell stops its loop only for a child that died of the signal. */
    if (code != EXIT_SUCCESS)
        convert_raise_signal();
    return code;
}

const command convert_command = {
    "convert", "copy HDF5 or netCDF-4 files to a store, or a store to a file", HELP, run};
