#include "core/command.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

static const command *running;
static bool hides_usage_errors;

int command_start(const command *chosen, int count, char **words)
{
    running = chosen;
    return chosen->run(count, words);
}

void command_print(FILE *stream, const char *text)
{
    for (; *text; text++)
        fputc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
}

static void print_error(const char *message)
{
    fflush(stdout);
    fputs("h5zarr: ", stderr);
    command_print(stderr, message);
}

int command_fail(const error_report *error)
{
    print_error(error->message);
    fputc('\n', stderr);
    return EXIT_FAILURE;
}

int command_exit_code(int status, const error_report *error)
{
    return status < 0 ? command_fail(error) : EXIT_SUCCESS;
}

void command_hide_usage_errors(bool hides)
{
    hides_usage_errors = hides;
}

int command_usage_error(const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list arguments;
    if (hides_usage_errors)
        return EXIT_USAGE;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_error(message);
    fprintf(stderr, " (see h5zarr %s%s--help)\n", running ? running->name : "", running ? " " : "");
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
    } else if (flag->value && *flag->value) {
        command_usage_error("%s is given twice", flag->name);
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

const char *command_parse_store(int count, char **words, const command_flag *flags)
{
    count = command_parse(count, words, flags);
    if (count >= 0 && count != 1)
        command_usage_error("%s takes one STORE", running->name);
    return count == 1 ? words[0] : NULL;
}
