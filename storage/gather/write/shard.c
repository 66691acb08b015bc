/* Rewrites a shard, with its chunks shared among the workers. Uncompressed chunks keep their size,
 * so each is changed in the place where it will be stored. */
#include "storage/gather/write/rewrite.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    WORTH_SHARING = 1 << 20
};

typedef struct shard_rewrite {
    write_job *job;
    const gather_array *array;
    size_t change_count;
    atomic_size_t damaged_count;
    byte_view *chunks;  /* by slot */
    byte_view *places;  /* by slot, when chunks are changed in place */
    byte_buffer *owned; /* for each change, where its new bytes had to be kept */
} shard_rewrite;

/* Takes a task's failure. Damage to its stored chunk costs only that task, if others are left. */
static int skip_if_damaged(shard_rewrite *shard, chunk_task *task, error_report *error)
{
    if (error->kind != ERROR_CORRUPT || ++shard->damaged_count == shard->change_count)
        return -1;
    task->damaged = true;
    error_report *none = NULL;
    error_report *copy = malloc(sizeof *copy);
    if (!copy)
        return error_no_memory(error);
    *copy = *error;
    if (!atomic_compare_exchange_strong(&shard->job->damage, &none, copy))
        free(copy);
    return 0;
}

static int for_each_change(shard_rewrite *shard, executor_task change, error_report *error)
{
    if (shard->change_count * shard->array->chunk_bytes >= WORTH_SHARING)
        return executor_for_each(shard->change_count, change, shard, error);
    for (size_t i = 0; i < shard->change_count; i++)
        if (change(shard, i, error) < 0)
            return -1;
    return 0;
}

static int change_apart(void *context, size_t index, error_report *error)
{
    shard_rewrite *shard = context;
    write_job *job = shard->job;
    chunk_task *task = job->shape ? NULL : &job->tasks[index];
    byte_view *chunk = &shard->chunks[task ? task->slot : index];
    chunk_rewrite work = {job, workspace_take(), error, NULL};
    if (!work.space)
        return error_no_memory(error);
    const uint8_t *lasting = chunk->data;
    if (task && task->chunk)
        lasting = task->chunk->encoded.size > 0 ? task->chunk->encoded.data : task->chunk->data;
    int status = task ? rewrite_change(&work, task, *chunk, chunk)
                      : rewrite_trim(&work, index, *chunk, chunk);
    if (status < 0 && task) {
        status = skip_if_damaged(shard, task, error);
    } else if (status == 0 && chunk->data && chunk->data != lasting) {
        status = buffer_append(&shard->owned[index], chunk->data, chunk->size, error);
        chunk->data = shard->owned[index].data;
    }
    workspace_give_back(work.space);
    return status;
}

static kv_decision rewrite_apart(shard_rewrite *shard, byte_buffer *built, error_report *error)
{
    shard->owned = calloc(shard->change_count, sizeof *shard->owned);
    if (!shard->owned)
        return error_no_memory(error);
    if (for_each_change(shard, change_apart, error) < 0)
        return KV_CHANGE_FAILED;
    bool is_empty = true;
    for (size_t slot = 0; slot < shard->array->slot_count; slot++)
        is_empty &= !shard->chunks[slot].data;
    if (is_empty)
        return KV_CHANGE_DELETE;
    return shard_join(shard->array->metadata->shard, shard->chunks, built, error) < 0
               ? KV_CHANGE_FAILED
               : KV_CHANGE_REPLACE;
}

static int change_in_place(void *context, size_t index, error_report *error)
{
    const shard_rewrite *shard = context;
    const chunk_task *task = &shard->job->tasks[index];
    if (task->damaged)
        return 0;
    byte_view place = shard->places[task->slot];
    bool was_absent = shard->chunks[task->slot].data == SHARD_BLANK;
    chunk_rewrite work = {shard->job, workspace_take(), error, (uint8_t *)place.data};
    if (!work.space)
        return error_no_memory(error);
    byte_view changed;
    int status = rewrite_change(&work, task, was_absent ? (byte_view){0} : place, &changed);
    if (status == 0 && changed.data != place.data)
        memcpy(work.elements, changed.data, place.size);
    workspace_give_back(work.space);
    return status;
}

/* Another writer may have stored equal chunks once, and changing one would change them all. */
static bool shares_no_bytes(const shard_rewrite *shard, byte_view current)
{
    const shard_layout *layout = shard->array->metadata->shard;
    const uint8_t *next = current.data + (layout->index_at_end ? 0 : layout->index_size);
    for (size_t slot = 0; slot < shard->array->slot_count; slot++) {
        byte_view chunk = shard->chunks[slot];
        if (chunk.data && chunk.data < next)
            return false;
        next = chunk.data ? chunk.data + chunk.size : next;
    }
    return next <= current.data + current.size - (layout->index_at_end ? layout->index_size : 0);
}

/* Puts SHARD_BLANK for each changed chunk that is absent or has the wrong size. Gives how many, or
 * -1. */
static ptrdiff_t make_blanks(shard_rewrite *shard, error_report *error)
{
    write_job *job = shard->job;
    size_t size = shard->array->chunk_bytes;
    ptrdiff_t count = 0;
    for (chunk_task *task = job->tasks; task < job->tasks + job->count; task++) {
        byte_view *chunk = &shard->chunks[task->slot];
        if (chunk->data && chunk->size == size)
            continue;
        if (!chunk->data || rewrite_is_complete(job, task)) {
            *chunk = (byte_view){SHARD_BLANK, size};
            count++;
        } else if (array_check_size(shard->array, job->request.key, chunk->size, size, error) < 0 &&
                   skip_if_damaged(shard, task, error) < 0) {
            return -1;
        }
    }
    return count;
}

static int lay_out(shard_rewrite *shard, byte_buffer *built, error_report *error)
{
    const shard_layout *layout = shard->array->metadata->shard;
    size_t size = layout->index_size;
    for (size_t slot = 0; slot < shard->array->slot_count; slot++)
        size += shard->chunks[slot].size;
    built->size = 0;
    if (workspace_reserve(built, size, error) < 0 ||
        shard_join(layout, shard->chunks, built, error) < 0)
        return -1;
    return shard_split(layout, buffer_view(built), shard->places, error);
}

static kv_decision rewrite_in_place(shard_rewrite *shard, const byte_view *current,
                                    byte_buffer *built, error_report *error)
{
    size_t slots = shard->array->slot_count;
    shard->places = calloc(slots, sizeof *shard->places);
    if (!shard->places)
        return error_no_memory(error);
    ptrdiff_t blanks = make_blanks(shard, error);
    bool edits = blanks == 0 && current && shares_no_bytes(shard, *current);
    if (edits)
        memcpy(shard->places, shard->chunks, slots * sizeof *shard->places);
    else if (blanks < 0 || lay_out(shard, built, error) < 0)
        return KV_CHANGE_FAILED;
    if (for_each_change(shard, change_in_place, error) < 0)
        return KV_CHANGE_FAILED;
    return edits ? KV_CHANGE_EDITED : KV_CHANGE_REPLACE;
}

kv_decision rewrite_shard(write_job *job, const byte_view *current, byte_buffer *built,
                          error_report *error)
{
    const gather_array *array = job->object->array;
    shard_rewrite shard = {job, array, job->shape ? array->slot_count : job->count,
                           .chunks = calloc(array->slot_count, sizeof(byte_view))};
    if (!shard.chunks)
        return error_no_memory(error);
    for (size_t i = 0; i < job->count; i++)
        job->tasks[i].damaged = false; /* an update may run again, on other bytes */
    kv_decision decision;
    if (current && shard_split(array->metadata->shard, *current, shard.chunks, error) < 0)
        decision = array_blame(array, job->request.key, error);
    else if (array->raw && !job->shape)
        decision = rewrite_in_place(&shard, current, built, error);
    else
        decision = rewrite_apart(&shard, built, error);
    for (size_t i = 0; shard.owned && i < shard.change_count; i++)
        buffer_free(&shard.owned[i]);
    free(shard.owned);
    free(shard.places);
    free(shard.chunks);
    return decision;
}
