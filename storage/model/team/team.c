/* Keeping the members of a team in step. Each function does nothing for a file with no team. */
#include "storage/model/file/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>

bool model_file_has_team(const model_file *file)
{
    return file->options.team && !file_is_inherited(file);
}

bool team_follows(const model_file *file)
{
    return file->options.team && file->options.team->member > 0;
}

int team_agree(model_team *team, int status, error_report *error)
{
    error_report own;
    if (!team)
        return status ? -1 : 0;
    int64_t failed = status ? team->member : team->size;
    if (status)
        own = *error;
    if (team->operations->least(team, &failed, error))
        return -1;
    if (failed == team->size)
        return 0;
    if (team->operations->broadcast(team, (unsigned)failed, error, sizeof *error, error) == 0 &&
        !status)
        error_prepend(error, "rank %u failed", (unsigned)failed);
    if (status)
        *error = own;
    return -1;
}

int team_share(model_team *team, int status, byte_buffer *bytes, error_report *error)
{
    uint64_t size = bytes->size;
    if (team_agree(team, status, error) ||
        team->operations->broadcast(team, 0, &size, sizeof size, error) ||
        team_agree(team, buffer_reserve(bytes, size, error), error))
        return -1;
    bytes->size = size;
    return team->operations->broadcast(team, 0, bytes->data, size, error);
}

int team_wait(model_file *file, int status, error_report *error)
{
    if (!model_file_has_team(file))
        return status;
    if (status == 0)
        status = file_take_late_error(file, error);
    return team_agree(file->options.team, status, error);
}

int team_begin(model_file *file, error_report *error)
{
    return model_file_has_team(file) ? team_wait(file, flush_elements(file, error), error) : 0;
}

static void forget_chunks(dataset_state *state)
{
    state->revision++;
    gather_forget(state->chunks);
}

void team_forget(model_file *file)
{
    size_t cursor = 0;
    if (!model_file_has_team(file) || !file->writable)
        return;
    for (model_object *object; (object = map_next(&file->objects, &cursor));)
        if (object->dataset && object->dataset->chunks)
            forget_chunks(object->dataset);
}

int team_show_dataset(model_object *object, error_report *error)
{
    gather_array *chunks = object->dataset ? object->dataset->chunks : NULL;
    if (!chunks || !object->file->writable || !model_file_has_team(object->file))
        return 0;
    int status = gather_flush(&chunks, 1, error);
    forget_chunks(object->dataset);
    return status;
}

int model_file_set_atomic(model_file *file, bool atomic, error_report *error)
{
    if (team_begin(file, error))
        return -1;
    team_forget(file);
    file->is_atomic = atomic;
    return 0;
}

bool model_file_is_atomic(const model_file *file)
{
    return file->is_atomic;
}

static int show_datasets(const team_transfer *call, int status, error_report *error)
{
    error_report later;
    for (size_t i = 0; i < call->dataset_count; i++)
        if (team_show_dataset(call->dataset_at(call->datasets, i), status ? &later : error))
            status = -1;
    return status;
}

static int transfer_alone(model_file *file, const team_transfer *call, int status,
                          error_report *error)
{
    if (file->is_atomic)
        status = show_datasets(call, status, error);
    if (status == 0)
        status = (call->writing ? gather_write : gather_read)(call->transfers, call->count, error);
    if (file->is_atomic)
        status = show_datasets(call, status, error);
    /* The others would go on to a store that lacks this member's part. */
    if (status && call->writing)
        file_keep_late_error(file, error);
    return status;
}

int model_team_transfer(const team_transfer *call, int status, error_report *error)
{
    model_file *file = call->dataset_at(call->datasets, 0)->file;
    if (call->mode == TEAM_INDEPENDENT)
        return transfer_alone(file, call, status, error);
    if (call->writing) {
        if (team_wait(file, status, error))
            return -1;
        status = team_write(file, call, error);
        return team_wait(file, show_datasets(call, status, error), error);
    }
    if (file->writable && team_wait(file, show_datasets(call, status, error), error))
        return -1;
    if (status == 0)
        status = gather_read(call->transfers, call->count, error);
    return team_wait(file, status, error);
}
