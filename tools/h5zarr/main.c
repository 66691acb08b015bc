#include "core/command.h"
#include "storage/model/options/options.h"

#include <errno.h>
#include <hdf5.h>
#include <string.h>

static const command *const commands[] = {&run_command,         &convert_command, &append_command,
                                          &verify_command,      &info_command,    &check_command,
                                          &consolidate_command, &link_command,    &doctor_command};

static int print_help(void)
{
    puts("Usage: h5zarr COMMAND [ARGUMENT ...]\n\n"
         "Runs HDF5 and netCDF programs on Zarr stores, and looks after the stores.\n\nCommands:");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-13s%s\n", commands[i]->name, commands[i]->summary);
    puts("\nExamples:\n"
         "  h5zarr run -- ./simulation out.zarr\n"
         "  h5zarr convert era5.nc era5.zarr\n"
         "  h5zarr info s3://bucket/run.zarr\n\n"
         "h5zarr COMMAND --help describes a command, and h5zarr --version gives the version.\n"
         "The exit code is 0 on success, 1 on failure and 2 for wrong usage.");
    return EXIT_SUCCESS;
}

static bool is_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static bool asks_for_help(const command *chosen, int count, char **words)
{
    /* Later words of `run` belong to the program that it runs. */
    int ours = chosen == &run_command && count > 1 ? 1 : count;
    for (int i = 0; i < ours && strcmp(words[i], "--") != 0; i++)
        if (is_help(words[i]))
            return true;
    return false;
}

static int print_command_help(const command *chosen)
{
    fputs(chosen->help, stdout);
    if (chosen != &run_command)
        return EXIT_SUCCESS;
    error_report error;
    byte_buffer options = {0};
    int status = options_help(&options, &error);
    if (status == 0)
        printf("\nOptions:\n%s", (char *)options.data);
    buffer_free(&options);
    return command_exit_code(status, &error);
}

static int dispatch(int count, char **words)
{
    if (count <= 0)
        return command_usage_error("a command is missing");
    bool wants_help = is_help(words[0]) || strcmp(words[0], "help") == 0;
    if (wants_help && count == 1)
        return print_help();
    if (strcmp(words[0], "--version") == 0) {
        printf("h5zarr %s (HDF5 %d.%d.%d)\n", VOL_ZARR_VERSION, H5_VERS_MAJOR, H5_VERS_MINOR,
               H5_VERS_RELEASE);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(words[wants_help], commands[i]->name) != 0)
            continue;
        if (wants_help || asks_for_help(commands[i], count - 1, words + 1))
            return print_command_help(commands[i]);
        return command_start(commands[i], count - 1, words + 1);
    }
    return command_usage_error("unknown command %s", words[wants_help]);
}

int main(int count, char **words)
{
    int code = dispatch(count - 1, words + 1);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return code;
    error_report error;
    error_format_system(&error, errno, "cannot write the output");
    return command_fail(&error);
}
