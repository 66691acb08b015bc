/* Stopping cleanly on a signal, or when another rank has failed. */
#include "core/peers.h"
#include "core/progress.h"
#include "job/job.h"

#include <signal.h>

static volatile sig_atomic_t stopping_signal;

static void note_signal(int number)
{
    stopping_signal = number;
}

void convert_catch_signals(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

void convert_raise_signal(void)
{
    if (stopping_signal)
        (void)raise(stopping_signal);
}

int convert_check_signal(error_report *error)
{
    return stopping_signal ? error_set(error, ERROR_IO, "interrupted") : 0;
}

int convert_check_interrupt(error_report *error)
{
    return convert_check_signal(error) < 0 ? -1 : peers_poll(error);
}

int convert_advance(const block_buffer *buffer, const dataset_block *part, error_report *error)
{
    progress_add((block_elements(part) * buffer->type->size + 1) / 2);
    return convert_check_interrupt(error);
}
