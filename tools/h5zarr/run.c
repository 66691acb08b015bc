#include "core/command.h"
#include "core/setup.h"
#include "storage/model/options/options.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

/* The exit codes that a shell gives. */
enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127
};

static int export_options(int count, char **words, error_report *error)
{
    byte_buffer options = {0};
    int status = -1;
    for (int i = 0; i < count; i++)
        if (buffer_printf(&options, error, " %s", words[i]) < 0)
            goto done;
    status = setup_export(count > 0 ? (char *)options.data : "", error);
done:
    buffer_free(&options);
    return status;
}

/* An HDF5 older than 1.12 knows no connectors, so the plugin gets no chance to say that it is not
 * used. Those libraries have version numbers below 200. */
static void warn_of_old_hdf5(const char *program)
{
    static const char question[] = "ldd -- \"$(command -v -- \"$H5ZARR_PROGRAM\")\" 2>/dev/null";
    FILE *pipe = setenv("H5ZARR_PROGRAM", program, true) == 0 ? popen(question, "r") : NULL;
    unsetenv("H5ZARR_PROGRAM");
    if (!pipe)
        return;
    char line[PATH_MAX];
    long number = LONG_MAX;
    while (number >= 200 && fgets(line, sizeof line, pipe)) {
        const char *name = strtok(line, " \t"), *ending = name ? strstr(name, ".so.") : NULL;
        if (ending && strncmp(name, "libhdf5", strlen("libhdf5")) == 0)
            number = strtol(ending + strlen(".so."), NULL, 10);
    }
    pclose(pipe);
    if (number < 200)
        fprintf(stderr,
                "h5zarr: %s uses an HDF5 older than 1.12, which has no connectors: it will not "
                "read or write stores\n",
                program);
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
    error_report error;
    if (export_options(options, words, &error) < 0)
        return command_fail(&error);
    if (options_parse(setup_options(), &(model_options){0}, &error) < 0)
        return command_usage_error("%s", error.message);

    warn_of_old_hdf5(*program);
    execvp(*program, program);
    int code = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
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
