/* What a subcommand of h5zarr provides, and what it may use. */
#ifndef TOOLS_H5ZARR_CORE_COMMAND_H
#define TOOLS_H5ZARR_CORE_COMMAND_H

#include "common/buffer.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

/* The third exit code, after EXIT_SUCCESS and EXIT_FAILURE. */
enum {
    EXIT_USAGE = 2
};

typedef struct command {
    const char *name;
    const char *summary; /* one line, for h5zarr --help */
    const char *help;    /* for h5zarr NAME --help */
    /* Takes the words after the command's name, and gives the exit code. */
    int (*run)(int count, char **words);
} command;

extern const command append_command, check_command, consolidate_command, convert_command,
    doctor_command, info_command, link_command, run_command, verify_command;

/* Runs a command, which usage errors then name. Gives its exit code. */
int command_start(const command *chosen, int count, char **words);

/* Each prints one line to standard error, and gives the exit code. */
int command_fail(const error_report *error);
int command_usage_error(const char *format, ...) PRINTF_LIKE(1, 2);
/* For a process beside which another prints the same. */
void command_hide_usage_errors(bool hides);
/* Gives the exit code for a function's status, and prints its error, if any. */
int command_exit_code(int status, const error_report *error);
/* Prints a name or message from outside, with '?' for each control character. */
void command_print(FILE *stream, const char *text);

/* A list of these ends with a NULL name. Exactly one of `is_given` and `value` is set, and
 * a value starts as NULL. */
typedef struct command_flag {
    const char *name; /* with its dashes */
    bool *is_given;
    const char **value; /* from "--name VALUE" or "--name=VALUE" */
} command_flag;

/* Takes the flags out of the words, wherever they stand before "--", and moves the operands to the
 * front. Gives their number, or -1 after printing a usage error. `flags` may be NULL. */
int command_parse(int count, char **words, const command_flag *flags);
/* The same, for a command whose one operand is a STORE. Gives NULL after printing a usage error. */
const char *command_parse_store(int count, char **words, const command_flag *flags);

#endif
