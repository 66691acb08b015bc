/* While a program creates many datasets, those that it has finished with are committed, so that
 * little is left for the flush. What fails here still waits, and the flush tries it again. */
#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/file/flush.h"
#include "storage/model/format/name.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/elements.h"
#include "storage/model/save/staging.h"

#include <string.h>

/* Scales and their users are left out, since their names and shapes depend on each other. */
static bool is_finished(const model_object *dataset)
{
    return dataset && dataset->life == LIFE_STAGED && dataset->users == 0 &&
           dataset->link_count == 1 && object_is_attached(dataset) &&
           dataset->stored_in == object_parent(dataset) && object_is_node(dataset->stored_in) &&
           !name_of_variable(dataset->primary->name) && !dimensions_are_recorded(dataset);
}

/* This bounds the memory. */
static void unload_stored(model_object *const *datasets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (datasets[i]->life == LIFE_STORED && !datasets[i]->changes)
            object_become(datasets[i], LIFE_UNLOADED);
}

/* Waits for the workers' commits, and unloads what the program has not come back to. */
static void end_batch(model_file *file)
{
    write_behind *behind = &file->write_behind;
    model_object *untouched[WRITE_BEHIND_BATCH];
    size_t count = 0;
    for (size_t i = 0; i < behind->started_count; i++) {
        untouched[count] = object_with_token(file, behind->started[i]);
        count += untouched[count] && untouched[count]->life == LIFE_COMMITTING;
    }
    behind->started_count = 0;
    staging_wait(file);
    unload_stored(untouched, count);
}

static size_t take_finished(model_file *file, model_object **datasets)
{
    write_behind *behind = &file->write_behind;
    size_t count = 0;
    for (size_t i = 0; i < WRITE_BEHIND_BATCH; i++) {
        datasets[count] = object_with_token(file, behind->queued[i]);
        count += is_finished(datasets[count]) && fill_settle(datasets[count], ERROR_IGNORED) == 0;
    }
    behind->queued_count -= WRITE_BEHIND_BATCH;
    memmove(behind->queued, behind->queued + WRITE_BEHIND_BATCH,
            behind->queued_count * sizeof *behind->queued);
    return count;
}

void write_behind_step(model_file *file)
{
    write_behind *behind = &file->write_behind;
    model_object *datasets[WRITE_BEHIND_BATCH];
    /* A batch leaves as many in the queue, since programs often return to what they just wrote. */
    if (behind->queued_count < 2 * WRITE_BEHIND_BATCH || file_is_inherited(file))
        return;
    end_batch(file);
    object_list finished = {.items = datasets, .count = take_finished(file, datasets)};
    if (!dimensions_prepare(datasets, finished.count) ||
        staging_check_conflicts(file, &finished, ERROR_IGNORED) < 0 ||
        elements_store(datasets, finished.count, ERROR_IGNORED) < 0 ||
        consolidation_before_writes(file, &finished, ERROR_IGNORED) < 0)
        return;
    for (size_t i = 0; i < finished.count; i++)
        if (!(datasets[i]->changes & CHANGED_ELEMENTS)) {
            datasets[behind->started_count] = datasets[i];
            behind->started[behind->started_count++] = datasets[i]->token;
        }
    (void)!staging_commit(file, datasets, behind->started_count, ERROR_IGNORED);
    /* Those staged in place need no worker, and are stored already. */
    unload_stored(datasets, behind->started_count);
}
