/* Not popen: its child would inherit our thread's mask, which blocks every signal, and so would
 * heed neither Ctrl-C nor its own alarms. */
#include "storage/kv/cloud/aws/command.h"

#include "storage/kv/cloud/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives 0 or an errno code. */
static int spawn_shell(const char *command, int output, pid_t *child)
{
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (code == 0)
        code = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

static int wait_for(pid_t child, error_report *error)
{
    /* Where the program collects its children itself, the output must decide. */
    int ending = 0;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR)
        continue;
    if (ending == 0)
        return 0;
    return error_set(error, ERROR_IO, "it ended with status %d",
                     WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending));
}

const char *command_output(const char *command, byte_buffer *output, error_report *error)
{
    int ends[2];
    pid_t child = 0;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_format_system(error, errno, "cannot run it");
        return NULL;
    }
    FILE *stream = fdopen(ends[0], "r");
    int code = stream ? spawn_shell(command, ends[1], &child) : ENOMEM;
    close(ends[1]);
    const char *text = code == 0 ? read_text(stream, "its output", output, error) : NULL;
    (void)(stream ? fclose(stream) : close(ends[0]));
    int status = code == 0 ? wait_for(child, error) : error_system(error, code, "cannot run it");
    return status < 0 ? NULL : text;
}
