/* While a program creates many datasets, a worker publishes those that it has finished with, so
 * that little is left for the flush. What fails here still waits, and the flush reports it.
 *
 * The worker reads the objects of its batch and the names above them. So whatever could change
 * those waits for it first: reaching one of them, moving or deleting a link, and a flush. */
#include "common/pool.h"
#include "storage/kv/countdown.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* A batch leaves as many behind, since a program often comes back to what it has just closed. */
enum {
    BATCH_SIZE = 32,
    QUEUE_SIZE = 3 * BATCH_SIZE
};

/* One for each dataset, so that a caller who has to wait can take some. */
typedef struct ahead_job {
    pool_job job;
    ahead_state *ahead;
} ahead_job;

struct ahead_state {
    model_file *file;
    countdown running;
    atomic_size_t started;
    bool has_failed;
    uint64_t closed[QUEUE_SIZE]; /* tokens, oldest first */
    size_t closed_count;
    zarr_write writes[BATCH_SIZE];
    ahead_job jobs[BATCH_SIZE];
    size_t write_count;
};

void ahead_note_closed(model_object *object)
{
    model_file *file = object->file;
    dataset_state *state = object->dataset;
    if (!state || !state->is_draft || !state->has_elements || state->was_queued)
        return;
    if (!file->ahead && (file->ahead = malloc(sizeof *file->ahead)))
        *file->ahead = (ahead_state){.file = file, .running = COUNTDOWN_INITIALIZER};
    state->was_queued = file->ahead && file->ahead->closed_count < QUEUE_SIZE;
    if (state->was_queued)
        file->ahead->closed[file->ahead->closed_count++] = object->token;
}

static void send_one(pool_job *started)
{
    const ahead_job *job = (ahead_job *)started;
    ahead_state *ahead = job->ahead;
    error_report error;
    ahead->started++;
    int status = nodes_send(ahead->file, &ahead->writes[job - ahead->jobs], 1, &error);
    countdown_finish(&ahead->running, status ? &error : NULL);
}

/* Gives the number of datasets that were in flight. */
static size_t finish_batch(ahead_state *ahead)
{
    error_report unused;
    if (ahead->write_count == 0)
        return 0;
    while (atomic_load(&ahead->started) < ahead->write_count && pool_help())
        continue;
    int status = countdown_wait(&ahead->running, 0, &unused);
    size_t count = ahead->write_count;
    ahead->write_count = 0;
    for (size_t i = 0; i < count; i++)
        ((model_object *)ahead->writes[i].context)->is_in_flight = false;
    ahead->has_failed = nodes_finish(ahead->writes, count, status, &unused) != 0;
    return count;
}

void ahead_wait(model_file *file)
{
    if (file->ahead && !file_is_inherited(file))
        finish_batch(file->ahead);
}

/* Scales are left out, and their users, since their names and shapes depend on each other. */
static bool is_ready(const model_object *dataset)
{
    return dataset && dataset->dataset->is_draft && !dataset->dataset->is_abandoned &&
           dataset->users == 0 && dataset->link_count == 1 && object_is_attached(dataset) &&
           dataset->stored_in == dataset->home->group && dataset->stored_in->is_stored &&
           !name_of_variable(dataset->home->name) &&
           !attributes_concern_dimensions(dataset->attributes);
}

static size_t take_ready(ahead_state *ahead, model_object **datasets)
{
    size_t count = 0;
    for (size_t i = 0; i < BATCH_SIZE; i++) {
        datasets[count] = map_get(&ahead->file->objects, &ahead->closed[i], sizeof(uint64_t));
        count += is_ready(datasets[count]);
    }
    ahead->closed_count -= BATCH_SIZE;
    memmove(ahead->closed, ahead->closed + BATCH_SIZE, ahead->closed_count * sizeof(uint64_t));
    return count;
}

static int prepare_batch(model_file *file, model_object *const *datasets, size_t count)
{
    error_report unused;
    gather_array *arrays[BATCH_SIZE];
    for (size_t i = 0; i < count; i++)
        arrays[i] = datasets[i]->dataset->chunks;
    if (gather_flush(arrays, count, &unused) || attributes_prepare(datasets, count, &unused) ||
        copies_before_writes(file, datasets, count, &unused))
        return -1;
    for (size_t i = 0; i < count; i++) {
        object_unmark(datasets[i], CHANGED_ELEMENTS);
        /* A copy will have the dataset, and must lose it if a group above goes. */
        for (model_object *group = datasets[i]->stored_in; group; group = group->stored_in)
            group->is_published = true;
    }
    return 0;
}

void ahead_step(model_file *file)
{
    ahead_state *ahead = file->ahead;
    model_object *datasets[BATCH_SIZE];
    if (!ahead || ahead->closed_count < QUEUE_SIZE - BATCH_SIZE || file->format != 3)
        return;
    for (size_t i = finish_batch(ahead); i-- > 0;) {
        model_object *written = ahead->writes[i].context;
        if (written->is_stored && !written->changes)
            object_sleep(written);
    }
    size_t count = ahead->has_failed ? 0 : take_ready(ahead, datasets);
    if (count == 0 || (ahead->has_failed = prepare_batch(file, datasets, count) != 0))
        return;
    ahead->write_count = count;
    ahead->started = 0;
    for (size_t i = 0; i < count; i++) {
        datasets[i]->is_in_flight = true;
        ahead->writes[i] = node_plan(datasets[i]);
        ahead->jobs[i] = (ahead_job){{.run = send_one}, ahead};
        countdown_add(&ahead->running);
        pool_submit(&ahead->jobs[i].job);
    }
}
