/* Memory that a job borrows, already mapped and with the codecs' contexts. Safe from any thread. */
#ifndef STORAGE_GATHER_MEMORY_WORKSPACE_H
#define STORAGE_GATHER_MEMORY_WORKSPACE_H

#include "codecs/chain.h"

typedef struct workspace {
    byte_buffer stored;
    byte_buffer decoded;
    byte_buffer sorted;
    codec_scratch decoding;
    codec_scratch encoding;
} workspace;

/* NULL when out of memory. */
workspace *workspace_take(void);
void workspace_give_back(workspace *space);
/* Makes room in one of a workspace's buffers, whose content is lost. */
MUST_CHECK int workspace_reserve(byte_buffer *buffer, size_t size, error_report *error);

#endif
