#include "storage/gather/memory/workspace.h"

#include "common/runtime.h"
#include "storage/gather/memory/pages.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    IDLE_COUNT = 64,
    IDLE_BYTES = 64 << 20,
};

/* Atomic and not locked, so that a forked child finds the idle workspaces usable. */
static _Atomic(workspace *) idle[IDLE_COUNT];
static atomic_size_t idle_bytes;

static size_t bytes_held(const workspace *space)
{
    return space->stored.capacity + space->decoded.capacity + space->sorted.capacity +
           codec_scratch_size(&space->decoding) + codec_scratch_size(&space->encoding);
}

static workspace *take_idle(void)
{
    for (size_t i = 0; i < IDLE_COUNT; i++) {
        workspace *space = idle[i] ? atomic_exchange(&idle[i], NULL) : NULL;
        if (space) {
            idle_bytes -= bytes_held(space);
            return space;
        }
    }
    return NULL;
}

workspace *workspace_take(void)
{
    workspace *space = take_idle();
    return space ? space : calloc(1, sizeof *space);
}

static void workspace_free(workspace *space)
{
    buffer_free(&space->stored);
    buffer_free(&space->decoded);
    buffer_free(&space->sorted);
    codec_scratch_free(&space->decoding);
    codec_scratch_free(&space->encoding);
    free(space);
}

void workspace_give_back(workspace *space)
{
    if (!space)
        return;
    size_t held = bytes_held(space);
    bool fits = atomic_fetch_add(&idle_bytes, held) + held <= IDLE_BYTES;
    for (size_t i = 0; fits && i < IDLE_COUNT; i++) {
        workspace *vacant = NULL;
        if (atomic_compare_exchange_strong(&idle[i], &vacant, space))
            return;
    }
    idle_bytes -= held;
    workspace_free(space);
}

int workspace_reserve(byte_buffer *buffer, size_t size, error_report *error)
{
    if (buffer->data && size <= buffer->capacity)
        return 0;
    buffer_free(buffer);
    uint8_t *data = pages_allocate(size + 1);
    if (!data)
        return error_no_memory(error);
    *buffer = (byte_buffer){data, 0, size};
    return 0;
}

static void free_idle(void)
{
    for (workspace *space = take_idle(); space; space = take_idle())
        workspace_free(space);
}

RUNTIME_PART(.level = RUNTIME_CACHE, .shutdown = free_idle)
