#include "storage/model/save/staging.h"

#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/document.h"
#include "storage/model/save/node.h"
#include "storage/zarr/tree.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    COMMIT_COST = 64 << 10, /* as bytes copied in the same time */
    CONFLICT_BATCH = 512,
};

/* A worker sees only the store, the prefixes and the document, which the job owns until it has
 * finished. Printing on the calling thread would slow a program that creates many datasets. */
typedef struct commit_job {
    executor_job job;
    model_file *file;
    uint64_t token;
    kv_store *store;
    int format;
    char *from;
    char *to;
    json *document;
    json *entry; /* for consolidated metadata */
    int status;
    bool has_moved;
    error_report error;
} commit_job;

static bool is_staged_privately(const model_object *object)
{
    return object->life == LIFE_STAGED && object->dataset->has_staging_prefix;
}

void staging_choose(model_object *dataset)
{
    const model_file *file = dataset->file;
    dataset_close_chunks(dataset);
    dataset->dataset->has_staging_prefix = file->capabilities.moves_cheaply && !file->communicator;
}

void staging_begin(model_object *dataset)
{
    model_file *file = dataset->file;
    write_behind *behind = &file->write_behind;
    if (dataset->life != LIFE_NEW)
        return;
    object_become(dataset, LIFE_STAGED);
    file->has_staging_keys |= dataset->dataset->has_staging_prefix;
    /* Where requests are slow, one large batch at the flush is faster than many small ones. */
    if (!file->communicator && !file->capabilities.has_latency &&
        behind->queued_count < COUNT_OF(behind->queued))
        behind->queued[behind->queued_count++] = dataset->token;
}

/* Where looking costs a round trip, it is spared in a group that is new too. */
static bool may_conflict(const model_object *dataset)
{
    return !object_is_node(dataset) && !dataset->dataset->has_staging_prefix && dataset->primary &&
           dataset->stored_in &&
           !(dataset->stored_in->group->is_created_here && dataset->file->capabilities.has_latency);
}

static void refuse_as_second(model_object *dataset)
{
    error_report cause;
    error_format(&cause, ERROR_EXISTS, "another program has created it");
    node_refused(dataset, &cause);
}

/* Appends those that may be stored to `cleared`, which has room, and may be where they lie. */
static int check_batch(model_file *file, model_object *const *datasets, size_t count,
                       object_list *cleared, error_report *error)
{
    int status = -1;
    error_report cause;
    zarr_tree tree = {0};
    for (size_t i = 0; i < count; i++) {
        if (!may_conflict(datasets[i]))
            continue;
        char *prefix = object_prefix(datasets[i], error);
        int added = prefix ? zarr_tree_add(&tree, prefix, "", error) : -1;
        free(prefix);
        if (added < 0)
            goto done;
    }
    (void)!zarr_nodes_read(file->store, file->format, tree.nodes, tree.count, &cause);
    for (size_t i = 0, next = 0; i < count; i++) {
        model_object *dataset = datasets[i];
        const zarr_node *node = may_conflict(dataset) ? &tree.nodes[next++] : NULL;
        if (node && !node->is_read)
            object_hold_back(dataset, CHANGED_DOCUMENT | CHANGED_ELEMENTS, &cause);
        else if (node && node->document &&
                 object_check_identity(dataset, node->document, ERROR_IGNORED) < 0)
            refuse_as_second(dataset);
        else
            cleared->items[cleared->count++] = dataset;
    }
    status = 0;
done:
    zarr_tree_free(&tree);
    return status;
}

int staging_check_conflicts(model_file *file, object_list *datasets, error_report *error)
{
    size_t count = datasets->count;
    datasets->count = 0;
    for (size_t at = 0; at < count && !file_store_is_down(file); at += CONFLICT_BATCH)
        if (check_batch(file, datasets->items + at, MIN(count - at, CONFLICT_BATCH), datasets,
                        error) < 0)
            return -1;
    return 0;
}

/* The text is made from the entry, which in v3 is printed already. */
static int store_document(commit_job *commit, error_report *error)
{
    int status = -1;
    zarr_node_text text = {0};
    if (!(commit->entry = consolidated_entry(commit->document, commit->format)))
        return error_no_memory(error);
    if (zarr_node_print(commit->entry, commit->format, &text, error) < 0)
        goto done;
    status = zarr_node_put_and_move(commit->store, &text, commit->from, commit->to,
                                    &commit->has_moved, error);
done:
    zarr_node_text_clear(&text);
    return status;
}

static void run_commit(executor_job *job)
{
    commit_job *commit = CONTAINER_OF(job, commit_job, job);
    commit->status = store_document(commit, &commit->error);
    executor_end(job);
}

static void commit_free(commit_job *commit)
{
    free(commit->from);
    free(commit->to);
    json_free(commit->entry);
    free(commit);
}

static void finish_commit(executor_job *job)
{
    commit_job *commit = CONTAINER_OF(job, commit_job, job);
    model_object *dataset = object_with_token(commit->file, commit->token);
    dataset->document = commit->document;
    if (commit->has_moved)
        node_stored(dataset, dataset->document, commit->entry);
    else
        object_become(dataset, LIFE_STAGED);

    if (commit->status < 0 && commit->error.kind == ERROR_EXISTS) {
        refuse_as_second(dataset);
    } else if (commit->status < 0) {
        /* Even after the move, since what failed then was the sync. */
        object_mark(dataset, CHANGED_NODE);
        node_failed(dataset, &commit->error);
    }
    commit_free(commit);
}

static int start_commit(model_object *dataset, error_report *error)
{
    model_file *file = dataset->file;
    commit_job *commit = malloc(sizeof *commit);
    /* Invariants 3 and 11. */
    assert(!(dataset->changes & CHANGED_ELEMENTS) && object_is_node(dataset->stored_in));
    assert(!file_is_inherited(file));
    if (!commit)
        return error_no_memory(error);
    *commit = (commit_job){.job = {.run = run_commit,
                                   .finish = finish_commit,
                                   .bytes = COMMIT_COST,
                                   .awaited = file->is_flushing},
                           .file = file,
                           .token = dataset->token,
                           .store = file->store,
                           .format = file->format,
                           .from = dataset_chunk_prefix(dataset, error),
                           .to = object_prefix(dataset, error)};
    if (!commit->from || !commit->to ||
        document_edit(dataset, dataset->document, false, error) < 0) {
        commit_free(commit);
        return -1;
    }
    commit->document = dataset->document;
    dataset->document = NULL;
    object_become(dataset, LIFE_COMMITTING);
    executor_submit(&file->commits, &commit->job);
    return 0;
}

int staging_commit(model_file *file, model_object **objects, size_t count, error_report *error)
{
    size_t in_place = 0;
    for (size_t i = 0; i < count; i++) {
        model_object *object = objects[i];
        if (!is_staged_privately(object)) {
            objects[i] = objects[in_place];
            objects[in_place++] = object;
        } else if (start_commit(object, error) < 0) {
            node_failed(object, error);
        }
    }
    return nodes_write(file, objects, in_place, error);
}

void staging_wait(model_file *file)
{
    executor_wait(&file->commits, 0);
}

int staging_abort(model_object *dataset, error_report *error)
{
    dataset_close_chunks(dataset);
    if (!dataset->dataset->has_staging_prefix)
        return 0;
    object_leave_place(dataset);
    if (dataset->life == LIFE_NEW)
        return 0;
    char *prefix = dataset_chunk_prefix(dataset, error);
    int status = prefix ? kv_delete_prefix(dataset->file->store, prefix, error) : -1;
    free(prefix);
    return status;
}

int staging_follow_parent(model_object *dataset, error_report *error)
{
    const model_file *file = dataset->file;
    if (!is_staged_privately(dataset) || !file_is_inherited(file) || !dataset->stored_in)
        return 0;
    int status = -1;
    zarr_node node = {.prefix = object_prefix(dataset, error)};
    if (!node.prefix || zarr_nodes_read(file->store, file->format, &node, 1, error) < 0)
        goto done;
    if (node.document && object_check_identity(dataset, node.document, ERROR_IGNORED) == 0) {
        /* Not by closing the chunks, whose waiting writes the child must still see. */
        if (gather_relocate(dataset->dataset->chunks, file->store, node.prefix, error) < 0)
            goto done;
        dataset->dataset->has_staging_prefix = false;
    }
    status = 0;
done:
    zarr_node_clear(&node);
    return status;
}

void staging_clean(model_file *file, bool closing)
{
    for (size_t i = 0; i < file->changed_count; i++) {
        if (!is_staged_privately(file->changed[i]))
            continue;
        if (!closing)
            return;
        dataset_close_chunks(file->changed[i]);
    }
    if (!file->has_staging_keys)
        return;
    /* Nothing reads what is left there, so a failure here is no failure of the flush. */
    char *prefix = text_format(ERROR_IGNORED, STAGING_PREFIX "%016" PRIx64 "/", file->token_seed);
    file->has_staging_keys = !prefix || kv_delete_prefix(file->store, prefix, ERROR_IGNORED) < 0;
    free(prefix);
}
