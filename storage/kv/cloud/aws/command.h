/* Runs a profile's credential_process. */
#ifndef STORAGE_KV_CLOUD_AWS_COMMAND_H
#define STORAGE_KV_CLOUD_AWS_COMMAND_H

#include "common/buffer.h"

/* Gives what a shell command printed, which lies in `output`, or NULL when it failed. */
MUST_CHECK const char *command_output(const char *command, byte_buffer *output,
                                      error_report *error);

#endif
