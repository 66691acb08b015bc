#include "storage/model/save/staging.h"

#include "storage/kv/claim.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/document.h"
#include "storage/model/save/identity.h"
#include "storage/model/save/link_conflict.h"
#include "storage/model/save/node.h"
#include "storage/model/save/reservation.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    COMMIT_COST = 64 << 10, /* as bytes copied in the same time */
    DRAFTS_PREFIX_SIZE = sizeof STAGING_PREFIX + 17,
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

static const char *drafts_prefix(const model_file *file, char prefix[DRAFTS_PREFIX_SIZE])
{
    (void)snprintf(prefix, DRAFTS_PREFIX_SIZE, STAGING_PREFIX "%016" PRIx64 "/", file->token_seed);
    return prefix;
}

/* Tells `h5zarr check --clean` that they are in use. */
static int claim_drafts(model_file *file, error_report *error)
{
    if (file->has_staging_claim)
        return 0;
    char prefix[DRAFTS_PREFIX_SIZE];
    kv_claim claim = {.prefix = drafts_prefix(file, prefix)};
    if (kv_claim_all(file->store, &claim, 1, error) < 0)
        return -1;
    file->has_staging_claim = claim.is_granted;
    return claim.is_granted ? 0
                            : error_set(error, ERROR_IO, "another program is clearing %s", prefix);
}

/* A slow store reserves all new names at once, since a batch costs no more than one. */
static int reserve_name(model_object *dataset, error_report *error)
{
    model_file *file = dataset->file;
    if (dataset->dataset->has_staging_prefix)
        return claim_drafts(file, error);
    if (reservation_is_due(dataset) &&
        ((file->capabilities.has_latency &&
          reservation_make_all(file, file->changed, file->changed_count, error) < 0) ||
         reservation_make_all(file, &dataset, 1, error) < 0))
        return -1;
    return reservation_outcome(dataset, error);
}

/* A new group will be like the nearest one above it that is stored. */
static bool is_set_apart(const model_object *group)
{
    while (group && !object_is_top(group) && !group->stored_in)
        group = group->primary ? group->primary->group : NULL;
    if (!group || object_is_top(group))
        return false;
    char *prefix = object_prefix(group, ERROR_IGNORED);
    bool is_apart = !prefix || kv_is_set_apart(group->file->store, prefix);
    free(prefix);
    return is_apart;
}

void staging_choose(model_object *dataset, const model_object *group)
{
    model_file *file = dataset->file;
    file->reserve_name = reserve_name;
    file->check_place = identity_check;
    dataset_close_chunks(dataset);
    dataset->dataset->has_staging_prefix =
        file->capabilities.moves_cheaply && !file->communicator && !is_set_apart(group);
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

static void refuse_as_second(model_object *dataset)
{
    error_report cause;
    error_format(&cause, ERROR_EXISTS, "another program has created it");
    node_refused(dataset, &cause);
}

int staging_check_conflicts(model_file *file, object_list *datasets, error_report *error)
{
    size_t kept = 0;
    if (reservation_make_all(file, datasets->items, datasets->count, error) < 0)
        return -1;
    for (size_t i = 0; i < datasets->count; i++) {
        model_object *dataset = datasets->items[i];
        error_report cause;
        if (reservation_outcome(dataset, &cause) == 0)
            datasets->items[kept++] = dataset;
        else if (cause.kind == ERROR_EXISTS)
            node_refused(dataset, &cause);
        else
            object_hold_back(dataset, CHANGED_DOCUMENT | CHANGED_ELEMENTS, &cause);
    }
    datasets->count = kept;
    return 0;
}

/* The text is made from the entry, which in v3 is printed already. */
static int store_document(commit_job *commit, error_report *error)
{
    int status = -1;
    zarr_node_text text = {0};
    if (!(commit->entry = commit->format == 3 ? json_new_printed(commit->document)
                                              : json_copy(commit->document)))
        return error_no_memory(error);
    if (zarr_node_print(commit->entry, commit->format, &text, error) < 0)
        goto done;
    status = zarr_node_put_and_move(commit->store, &text, commit->from, commit->to,
                                    &commit->has_moved, error);
done:
    zarr_node_text_clear(&text);
    return status;
}

/* A parallel program may have reserved the name, and have no chunk there yet. */
static int store_if_unclaimed(commit_job *commit, error_report *error)
{
    kv_claim claim = {commit->to, true, false};
    if (kv_claim_all(commit->store, &claim, 1, error) < 0)
        return -1;
    if (!claim.is_granted)
        return error_set(error, ERROR_EXISTS, "another program is creating it");
    int status = store_document(commit, error);
    kv_unclaim(commit->store, commit->to);
    return status;
}

static void run_commit(executor_job *job)
{
    commit_job *commit = CONTAINER_OF(job, commit_job, job);
    commit->status = store_if_unclaimed(commit, &commit->error);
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
    if (!commit->from || !commit->to || claim_drafts(file, error) < 0 ||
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
    object_list allowed = {objects, count, count};
    if (staging_check_conflicts(file, &allowed, error) < 0 ||
        link_conflict_check_nodes(file, &allowed, error) < 0)
        return -1;
    for (size_t i = 0; i < allowed.count; i++) {
        model_object *object = objects[i];
        if (!is_staged_privately(object)) {
            objects[i] = objects[in_place];
            objects[in_place++] = object;
        } else if (start_commit(object, error) < 0) {
            node_failed(object, error);
        }
    }
    int status = nodes_write(file, objects, in_place, error);
    for (size_t i = 0; i < in_place; i++)
        reservation_end(objects[i]);
    return status;
}

void staging_wait(model_file *file)
{
    executor_wait(&file->commits, 0);
}

int staging_abort(model_object *dataset, error_report *error)
{
    dataset_close_chunks(dataset);
    /* Without a reservation, what lies under its name is another writer's. */
    if (dataset->dataset->has_staging_prefix ||
        (dataset->life != LIFE_UNLINKED && reservation_outcome(dataset, ERROR_IGNORED) < 0))
        object_leave_place(dataset);
    if (!dataset->dataset->has_staging_prefix)
        return 0;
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
    reservation_end_unused(file, closing);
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
    char prefix[DRAFTS_PREFIX_SIZE];
    file->has_staging_keys =
        kv_delete_prefix(file->store, drafts_prefix(file, prefix), ERROR_IGNORED) < 0;
    kv_unclaim(file->store, prefix);
    file->has_staging_claim = false;
}
