/* Not popen: its child would inherit our thread's mask, which blocks every signal, and so would
 * heed neither Ctrl-C nor its own alarms. Nor could it be ended. */
#include "storage/kv/cloud/aws/command.h"

#include "storage/kv/claim_table.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_OUTPUT_SIZE = 1 << 20,
    POLL_INTERVAL_MS = 10
};

/* In a group of its own, a command can be ended with all that it has started. But it could then
 * not ask for a code at the terminal. */
static bool may_have_group(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (terminal >= 0)
        close(terminal);
    return terminal < 0;
}

/* Gives 0 or an errno code. */
static int spawn_shell(const char *command, int output, bool has_group, pid_t *child)
{
    char *const arguments[] = {"sh", "-c", (char *)command, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSIGMASK | (has_group ? POSIX_SPAWN_SETPGROUP : 0));
    posix_spawn_file_actions_init(&actions);
    int code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (code == 0)
        code = posix_spawn(child, "/bin/sh", &actions, &attributes, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* Takes what comes within a moment. At the end of the output, the pipe is no longer polled. */
static int read_some(struct pollfd *pipe, int patience, byte_buffer *output, error_report *error)
{
    char block[4096];
    while (poll(pipe, 1, patience) > 0) {
        ssize_t size = read(pipe->fd, block, sizeof block);
        if (size <= 0)
            pipe->fd = -1;
        else if (buffer_append(output, block, (size_t)size, error) < 0)
            return -1;
        if (output->size > MAX_OUTPUT_SIZE)
            return error_set(error, ERROR_IO, "its output does not end");
        patience = 0;
    }
    return 0;
}

/* The command's own end counts, since an agent that it has started may keep the pipe open. Fails
 * only while it still runs. Where the program collects its children itself, `ending` stays 0. */
static int wait_for(pid_t child, struct pollfd *pipe, unsigned timeout, int *ending,
                    byte_buffer *output, error_report *error)
{
    uint64_t deadline = claim_clock() + (uint64_t)timeout * 1000;
    while (waitpid(child, ending, WNOHANG) == 0) {
        if (claim_clock() > deadline)
            return error_set(error, ERROR_IO,
                             "it did not end within %u s (run it by hand to see why, or raise "
                             "VOL_ZARR_TIMEOUT)",
                             timeout);
        if (read_some(pipe, POLL_INTERVAL_MS, output, error) < 0)
            return -1;
    }
    return 0;
}

static int run(const char *command, const int ends[2], unsigned timeout, byte_buffer *output,
               error_report *error)
{
    struct pollfd pipe = {ends[0], POLLIN, 0};
    bool has_group = may_have_group();
    pid_t child = 0;
    int ending = 0, code = spawn_shell(command, ends[1], has_group, &child);
    close(ends[1]);
    if (code != 0)
        return error_system(error, code, "cannot run it");
    if (wait_for(child, &pipe, timeout, &ending, output, error) < 0) {
        (void)kill(has_group ? -child : child, SIGKILL);
        while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
            continue;
        return -1;
    }
    if (ending != 0)
        return error_set(error, ERROR_IO, "it ended with status %d (run it by hand to see why)",
                         WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending));
    return read_some(&pipe, 0, output, error) < 0 ? -1 : buffer_append(output, "", 0, error);
}

int command_output(const char *command, unsigned timeout, byte_buffer *output, error_report *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(error, errno, "cannot run it");
    int status = run(command, ends, timeout, output, error);
    close(ends[0]);
    return status;
}
