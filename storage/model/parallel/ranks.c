#include "storage/model/parallel/ranks.h"

#include "storage/model/object/failure.h"

#include <stdlib.h>

bool ranks_are_in_use(const model_file *file)
{
    return file->communicator && !file_is_inherited(file);
}

int ranks_agree(model_file *file, int status, error_report *error)
{
    if (!ranks_are_in_use(file))
        return status;
    return communicator_agree(file->communicator, status < 0 ? -1 : file_take_failures(file, error),
                              error);
}

void ranks_store_elements(model_file *file)
{
    /* From the end, since an object that is unmarked gives its place to the last. */
    for (size_t i = ranks_are_in_use(file) ? file->changed_count : 0; i-- > 0;) {
        model_object *object = file->changed[i];
        if ((object->changes & CHANGED_ELEMENTS) &&
            gather_flush(&object->dataset->chunks, 1, ERROR_IGNORED) == 0)
            object_unmark(object, CHANGED_ELEMENTS);
    }
}

int ranks_begin_change(model_file *file, error_report *error)
{
    ranks_store_elements(file);
    return ranks_agree(file, 0, error);
}

/* The least token above `after` whose document this rank holds back, or INT64_MAX. */
static int64_t next_held(const model_file *file, int64_t after)
{
    int64_t least = INT64_MAX;
    for (size_t i = 0; i < file->changed_count; i++) {
        const model_object *object = file->changed[i];
        int64_t token = (int64_t)object->token;
        if ((object->changes & CHANGED_DOCUMENT) &&
            !(object_due_changes(object) & CHANGED_DOCUMENT) && token > after && token < least)
            least = token;
    }
    return least;
}

static int hold_back_alike(model_file *file, const error_report *cause, error_report *error)
{
    for (int64_t token = 0; token < INT64_MAX;) {
        token = next_held(file, token);
        if (communicator_minimum(file->communicator, &token, error) < 0)
            return -1;
        model_object *object = object_with_token(file, (uint64_t)token);
        if (object)
            object_hold_back(object, CHANGED_DOCUMENT, cause);
    }
    return 0;
}

bool ranks_share_failures(model_file *file, bool goes_on)
{
    failure_log *log = &file->failures;
    error_report error;
    if (!ranks_are_in_use(file))
        return goes_on;
    if (log->count > 0)
        error = log->first;
    if (communicator_agree(file->communicator, log->count > 0 ? -1 : 0, &error) == 0)
        return goes_on;
    if (log->count == 0)
        file_defer_failure(file, NULL, &error);
    int64_t all_go_on = goes_on;
    return hold_back_alike(file, &log->first, &error) == 0 &&
           communicator_minimum(file->communicator, &all_go_on, &error) == 0 && all_go_on;
}

static void forget_chunks(dataset_state *state)
{
    state->revision++;
    gather_forget(state->chunks);
}

void ranks_forget_chunks(model_file *file)
{
    size_t cursor = 0;
    if (!ranks_are_in_use(file) || !file->writable)
        return;
    for (model_object *object; (object = map_next(&file->objects, &cursor));)
        if (object->dataset && object->dataset->chunks)
            forget_chunks(object->dataset);
}

int ranks_sync_dataset(model_object *object, error_report *error)
{
    gather_array *chunks = object->dataset ? object->dataset->chunks : NULL;
    if (!chunks || !object->file->writable || !ranks_are_in_use(object->file))
        return 0;
    int status = gather_flush(&chunks, 1, error);
    forget_chunks(object->dataset);
    return status;
}
