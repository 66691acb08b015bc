#include "command.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <string.h>

void command_print(FILE *stream, const char *text)
{
    for (; *text; text++)
        fputc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
}

static void print_error(const char *message, const char *ending)
{
    fflush(stdout);
    fputs("h5zarr: ", stderr);
    command_print(stderr, message);
    fputs(ending, stderr);
}

int command_fail(const error_report *error)
{
    print_error(error->message, "\n");
    return EXIT_FAILURE;
}

int command_usage_error(const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_error(message, " (see h5zarr --help)\n");
    return EXIT_USAGE;
}

/* Gives how many words the flag took, or 0 after printing a usage error. */
static int take_flag(const char *word, const char *next, const command_flag *flag)
{
    size_t length = strcspn(word, "=");
    while (flag && flag->name &&
           (strlen(flag->name) != length || strncmp(flag->name, word, length) != 0))
        flag++;
    bool has_value = word[length] == '=';
    if (!flag || !flag->name) {
        command_usage_error("unknown option %s", word);
    } else if (flag->is_given && !has_value) {
        *flag->is_given = true;
        return 1;
    } else if (flag->value && (has_value || next)) {
        *flag->value = has_value ? word + length + 1 : next;
        return has_value ? 1 : 2;
    } else {
        command_usage_error("%s %s", flag->name, flag->value ? "needs a value" : "takes no value");
    }
    return 0;
}

int command_parse(int count, char **words, const command_flag *flags)
{
    int operands = 0;
    bool are_flags_over = false;
    for (int at = 0, taken; at < count; at += taken) {
        taken = 1;
        if (are_flags_over || words[at][0] != '-' || !words[at][1])
            words[operands++] = words[at];
        else if (strcmp(words[at], "--") == 0)
            are_flags_over = true;
        else if (!(taken = take_flag(words[at], at + 1 < count ? words[at + 1] : NULL, flags)))
            return -1;
    }
    return operands;
}

/* What follows our name in HDF5_VOL_CONNECTOR, or NULL. */
static const char *connector_setting(void)
{
    static const char blanks[] = " \t\r\n", name[] = "zarr";
    const char *setting = getenv("HDF5_VOL_CONNECTOR");
    if (!setting)
        return NULL;
    setting += strspn(setting, blanks);
    size_t length = strcspn(setting, blanks);
    return length == strlen(name) && strncmp(setting, name, length) == 0 ? setting + length : NULL;
}

bool command_connector_is_chosen(void)
{
    return connector_setting() != NULL;
}

const char *command_connector_options(void)
{
    const char *options = connector_setting();
    return options ? options : "";
}

char *command_plugin_directory(error_report *error)
{
    char *prefix = realpath("/proc/self/exe", NULL);
    if (!prefix) {
        error_format_system(error, errno, "cannot find where h5zarr is installed");
        return NULL;
    }
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    char *directory = text_format(error, "%s/lib/hdf5/plugin", prefix);
    free(prefix);
    return directory;
}
