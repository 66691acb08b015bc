#include "command.h"
#include "setup.h"
#include "storage/model/options.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A shell's. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

/* Gives the exit code of a failure, or 0. */
static int apply_options(int count, char **words)
{
    error_report error;
    byte_buffer options = {0};
    int status = buffer_printf(&options, &error, "%s", "");
    for (int i = 0; i < count && status == 0; i++)
        status = buffer_printf(&options, &error, " %s", words[i]);
    int code = 0;
    if (status < 0 || setup_export((char *)options.data, &error) < 0)
        code = command_fail(&error);
    else if (options_parse(setup_options(), &(model_options){0}, &error) < 0)
        code = command_usage_error("%s", error.message);
    buffer_free(&options);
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
