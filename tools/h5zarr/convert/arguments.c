#include "convert/arguments.h"

#include "common/encoding.h"
#include "convert/fingerprint.h"
#include "core/command.h"
#include "core/setup.h"
#include "storage/kv/resolver/programs.h"
#include "storage/kv/resolver/resolver.h"

#include <string.h>

const char CONVERT_HELP[] =
    "Usage: h5zarr convert [OPTION...] SOURCE DESTINATION\n"
    "       h5zarr convert [OPTION...] SOURCE... DESTINATION --append-dim NAME\n"
    "\n"
    "Copies an HDF5 or netCDF file to a store, a store to such a file, or a store to a store.\n"
    "A SOURCE may be a path, or an s3://, az://, gs:// or http(s):// URL.\n"
    "DESTINATION is a native file if it is named like one, as .h5, .nc or .nwb, and else a store.\n"
    "A store is one file when it ends in .zip or .ozx, or as above with --to store, and a\n"
    "directory otherwise. It appears only once it is complete.\n"
    "\n"
    "  --append-dim NAME          join the sources along this dimension, in its order\n"
    "  --chunks NAME=LENGTH,...   chunk lengths along these dimensions; -1 for a whole axis\n"
    "  --compressor NAME[:LEVEL]  none, zstd, gzip or blosc, in place of the source's filters\n"
    "  --dry-run                  print the layout, the objects and each refusal; write nothing\n"
    "  --force                    replace a file or store at DESTINATION\n"
    "  --format 3|2               the Zarr version of a store at DESTINATION\n"
    "  --plain                    write for Zarr readers alone: no hints, and copies for links\n"
    "  --resume                   keep the finished work of a run that was killed or failed\n"
    "  --shards NAME=LENGTH,...   shard lengths, likewise; or none, to drop the source's shards\n"
    "  --to store|native          what DESTINATION is, whatever its name\n"
    "  --variables NAME,...       only these datasets or groups, with coordinates and bounds\n"
    "  --verify                   read the result back, and compare it with the sources\n"
    "\n"
    "Examples:\n"
    "  h5zarr convert ocean.nc ocean.zarr --compressor zstd --verify\n"
    "  h5zarr convert *.nc s3://bucket/all.zarr --append-dim time --chunks time=365,lat=50\n"
    "  h5zarr convert ocean.zarr ocean.zarr.zip\n"
    "  h5zarr convert ocean.zarr ocean.h5\n";

static bool has_suffix(const char *name, const char *wanted)
{
    const char *suffix = strrchr(name, '.');
    return suffix && ascii_casecmp(suffix, wanted) == 0;
}

static bool has_netcdf_suffix(const char *name)
{
    return has_suffix(name, ".nc") || has_suffix(name, ".nc4");
}

static bool has_native_suffix(const char *name)
{
    static const char *const SUFFIXES[] = {
        ".h5",     ".hdf5", ".hdf",  ".hd5",  ".he5",   ".h5ad",  ".h5mu", ".h5seurat",
        ".h5part", ".loom", ".nwb",  ".nxs",  ".nx5",   ".nexus", ".cxi",  ".emd",
        ".mat",    ".jld",  ".jld2", ".cool", ".mcool", ".fast5", ".ims",  ".snirf",
        ".sofa",   ".cgns", ".bag",  ".kea",  ".mnc",   ".biom"};
    bool has = has_netcdf_suffix(name);
    for (size_t i = 0; i < COUNT_OF(SUFFIXES) && !has; i++)
        has = has_suffix(name, SUFFIXES[i]);
    return has;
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

static int interpret_layout(const convert_arguments *arguments, const convert_job *job,
                            error_report *error)
{
    layout_choices *layout = job->layout;
    const char *variables = layout->variables.names;
    layout->notes.destination = arguments->destination;
    if (layout->is_plain && job->to_native)
        return error_set(error, ERROR_INVALID, "--plain applies only to a store");
    if (variables && !variables[strspn(variables, ", ")])
        return error_set(error, ERROR_INVALID, "--variables takes NAME,...");
    if (arguments->chunks && rules_parse("--chunks", arguments->chunks, &layout->chunks, error) < 0)
        return -1;
    layout->drops_shards = arguments->shards && strcmp(arguments->shards, "none") == 0;
    if (!arguments->shards || layout->drops_shards)
        return 0;
    if (job->to_native || job->options.format == 2)
        return error_set(error, ERROR_INVALID, "--shards needs a store of Zarr 3: %s has no shards",
                         job->to_native ? "a native file" : "Zarr 2");
    return rules_parse("--shards", arguments->shards, &layout->shards, error);
}

/* Gives the connector's options, from malloc, or NULL when an argument is wrong. */
static char *interpret(convert_arguments *arguments, convert_job *job, error_report *error)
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
    if (options_parse(setup_options(), &job->options, error) < 0)
        return NULL;
    /* The container is named, since the result is built under another name. */
    bool chooses = job->options.container == KV_CONTAINER_AUTO;
    bool to_netcdf = job->to_native && has_netcdf_suffix(arguments->destination);
    if (to_netcdf)
        programs_write_for_netcdf();
    /* Any other file is likely to be read by h5py. The user's own text= comes later, and wins. */
    char *options = text_format(
        error, "text=%s %s create=%s %s%s %s%s %s%s%s", to_netcdf ? "char" : "string",
        setup_options(), job->to_native ? "suffix" : "all", chooses ? "container=" : "",
        chooses ? container_for(arguments->destination) : "", compressor ? "compressor=" : "",
        compressor ? compressor : "", format ? "format=" : "", format ? format : "",
        job->layout->is_plain || arguments->is_dry ? " mark=off" : "");
    if (options && options_parse(options, &job->options, error) == 0 &&
        interpret_layout(arguments, job, error) == 0)
        return options;
    free(options);
    return NULL;
}

int arguments_parse(int count, char **words, convert_arguments *arguments, convert_job *job)
{
    const command_flag flags[] = {
        {"--append-dim", NULL, &job->join_dimension},
        {"--chunks", NULL, &arguments->chunks},
        {"--compressor", NULL, &arguments->compressor},
        {"--dry-run", &arguments->is_dry, NULL},
        {"--force", &arguments->force, NULL},
        {"--format", NULL, &arguments->format},
        {"--plain", &arguments->layout.is_plain, NULL},
        {"--resume", &arguments->resume, NULL},
        {"--shards", NULL, &arguments->shards},
        {"--to", NULL, &arguments->to},
        {"--variables", NULL, &arguments->layout.variables.names},
        {"--verify", &job->verifies, NULL},
        {0},
    };
    count = command_parse(count, words, flags);
    if (count < 0)
        return EXIT_USAGE;
    if (count < 2)
        return command_usage_error("convert takes a source and a destination");
    if (count > 2 && !job->join_dimension)
        return command_usage_error("several sources need --append-dim");
    job->source_count = (size_t)count - 1;
    arguments->destination = words[count - 1];
    job->source_names = words;
    job->layout = &arguments->layout;

    error_report error;
    arguments->options = interpret(arguments, job, &error);
    if (!arguments->options ||
        fingerprint_of_choices(flags, arguments->options, &arguments->choices, &error) < 0)
        return command_usage_error("%s", error.message);
    return EXIT_SUCCESS;
}

void arguments_free(convert_arguments *arguments)
{
    layout_free(&arguments->layout);
    json_free(arguments->choices);
    free(arguments->options);
}
