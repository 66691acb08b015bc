#include "command.h"

#include <H5pubconf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A shell's. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

static int set_variable(const char *name, const char *value, error_report *error)
{
    return value && setenv(name, value, true) == 0 ? 0 : error_no_memory(error);
}

static int add_plugin_directory(const char *directory, error_report *error)
{
    if (strchr(directory, ':'))
        return error_set(error, ERROR_INVALID, "HDF5 cannot search %s, since it has a colon",
                         directory);
    /* Setting the variable hides HDF5's own directory, where the program's filters may be. */
    const char *others = getenv("HDF5_PLUGIN_PATH");
    if (!others || !*others)
        others = access(H5_DEFAULT_PLUGINDIR, X_OK) == 0 ? H5_DEFAULT_PLUGINDIR : "";
    char *path = text_format(error, "%s%s%s", directory, *others ? ":" : "", others);
    int status = set_variable("HDF5_PLUGIN_PATH", path, error);
    free(path);
    return status;
}

static int set_up_connector(const char *setting, error_report *error)
{
    char *directory = command_plugin_directory(error);
    int status = directory ? add_plugin_directory(directory, error) : -1;
    free(directory);
    return status < 0 ? -1 : set_variable("HDF5_VOL_CONNECTOR", setting, error);
}

/* Gives the exit code of a failure, or 0. */
static int apply_options(int count, char **words)
{
    error_report error;
    byte_buffer setting = {0};
    int status = buffer_printf(&setting, &error, "zarr");
    for (int i = 0; i < count && status == 0; i++)
        status = buffer_printf(&setting, &error, " %s", words[i]);
    int code = 0;
    if (status < 0 || set_up_connector((char *)setting.data, &error) < 0)
        code = command_fail(&error);
    else if (options_parse(command_connector_options(), &(model_options){0}, &error) < 0)
        code = command_usage_error("%s", error.message);
    buffer_free(&setting);
    return code;
}

static int run(int count, char **words)
{
    int options = 0;
    while (options < count && strchr(words[options], '=') && words[options][0] != '-')
        options++;
    bool has_dashes = options < count && strcmp(words[options], "--") == 0;
    char **program = words + options + has_dashes;
    if (!*program)
        return command_usage_error("run needs a command to run");
    if (!has_dashes && **program == '-')
        return command_usage_error("run takes options as key=value, not as %s", *program);
    int code = apply_options(options, words);
    if (code != 0)
        return code;

    execvp(*program, program);
    code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    error_report error;
    error_format_system(&error, errno, "cannot run %s", *program);
    command_fail(&error);
    return code;
}

const command run_command = {
    "run", "run a program so that its HDF5 and netCDF-4 files are Zarr stores",
    "Usage: h5zarr run [OPTION=VALUE ...] -- COMMAND [ARGUMENT ...]\n\n"
    "Runs COMMAND with the connector set up, and exits as it does.\n\n"
    "Examples:\n"
    "  h5zarr run -- ncdump -h era5.zarr\n"
    "  h5zarr run compressor=zstd:3 create=suffix -- ./simulation out.zarr\n",
    run};
