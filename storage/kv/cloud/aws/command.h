/* Runs a profile's credential_process. */
#ifndef STORAGE_KV_CLOUD_AWS_COMMAND_H
#define STORAGE_KV_CLOUD_AWS_COMMAND_H

#include "common/buffer.h"

/* Fills an empty buffer with what a shell command printed. One that takes more than `timeout`
 * seconds is killed. */
MUST_CHECK int command_output(const char *command, unsigned timeout, byte_buffer *output,
                              error_report *error);

#endif
