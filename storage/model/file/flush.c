/* A flush is a series of steps, in the order of invariants 3 and 7: chunks, then the withdrawal of
 * consolidated metadata, then documents with parents first.
 *
 * Each step gives every object an outcome of its own. One that fails is held back, so later steps
 * pass over it, and it waits for the next flush (invariant 12). A step itself fails only when it
 * cannot begin, for lack of memory. */
#include "storage/model/file/flush.h"

#include "storage/kv/claim.h"
#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/parallel/ranks.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/elements.h"
#include "storage/model/save/link_conflict.h"
#include "storage/model/save/link_table.h"
#include "storage/model/save/node.h"
#include "storage/model/save/staging.h"

#include <assert.h>
#include <stdlib.h>

/* Bounds the documents that are held twice. */
enum {
    BATCH_SIZE = 512
};

typedef struct flush_step {
    unsigned changes; /* it gets the objects that have any of these */
    int (*run)(model_file *file, object_list *objects, error_report *error);
} flush_step;

static int prepare(model_file *file, object_list *objects, error_report *error)
{
    (void)file;
    (void)error;
    (void)dimensions_prepare(objects->items, objects->count);
    return 0;
}

static int place_object(model_object *object, error_report *error)
{
    if (object->form == FORM_EMBEDDED)
        return link_table_embed(object, error);
    /* Where netCDF's variable belongs may have changed with its neighbours. */
    bool may_move =
        object->primary && (!object->stored_in || name_of_variable(object->primary->name));
    return may_move ? placement_update(object, error) : 0;
}

static int place(model_file *file, object_list *objects, error_report *error)
{
    for (size_t i = 0; i < objects->count && !file_store_is_down(file); i++)
        if (place_object(objects->items[i], error) < 0)
            (error->kind == ERROR_EXISTS ? node_refused : node_failed)(objects->items[i], error);
    return 0;
}

static int store_elements(model_file *file, object_list *datasets, error_report *error)
{
    (void)file;
    return elements_store(datasets->items, datasets->count, error);
}

static int clear_growth(model_file *file, object_list *datasets, error_report *error)
{
    (void)error;
    for (size_t i = 0; i < datasets->count && !file_store_is_down(file); i++)
        elements_clear_growth(datasets->items[i]);
    return 0;
}

/* A writer that others took for dead may have lost its chunks to them. */
static int withdraw(model_file *file, object_list *objects, error_report *error)
{
    if (kv_confirm_claims(file->store, error) < 0)
        return -1;
    return consolidation_before_writes(file, objects, error);
}

/* Moves to `batch` the objects whose groups are stored. */
static size_t take_batch(object_list *objects, model_object **batch)
{
    size_t count = 0;
    for (size_t i = objects->count; i-- > 0 && count < BATCH_SIZE;) {
        model_object *object = objects->items[i];
        if (object->stored_in && !object_is_node(object->stored_in))
            continue;
        objects->items[i] = objects->items[--objects->count];
        batch[count++] = object;
    }
    return count;
}

/* Whether a new group above the object will never be stored. One that is held back has changes. */
static bool is_below_refused(const model_object *object)
{
    for (const model_object *group = object->stored_in; group; group = group->stored_in)
        if (!object_is_node(group) && !(group->changes & CHANGED_DOCUMENT))
            return true;
    return false;
}

static int commit(model_file *file, object_list *objects, error_report *error)
{
    model_object *batch[BATCH_SIZE];
    for (size_t count; (count = take_batch(objects, batch));) {
        int status = staging_commit(file, batch, count, error);
        staging_wait(file);
        if (status < 0 || file_store_is_down(file))
            return status;
    }
    error_format(error, ERROR_EXISTS, "its group could not be stored");
    for (size_t i = 0; i < objects->count; i++)
        (is_below_refused(objects->items[i]) ? node_refused : node_failed)(objects->items[i],
                                                                           error);
    return 0;
}

static int write_link_tables(model_file *file, object_list *groups, error_report *error)
{
    return link_tables_write(file, groups->items, groups->count, error);
}

static const flush_step DATA_STEPS[] = {
    {CHANGED_DOCUMENT, prepare},
    {CHANGED_DOCUMENT, place},
    {CHANGED_ELEMENTS, staging_check_conflicts},
    {CHANGED_ELEMENTS, store_elements},
    {CHANGED_SHAPE, clear_growth},
};

static const flush_step METADATA_STEPS[] = {
    {CHANGED_DOCUMENT | CHANGED_LINK_TABLE, withdraw},
    {CHANGED_DOCUMENT, commit},
    {CHANGED_LINK_TABLE, link_conflict_check_tables},
    {CHANGED_LINK_TABLE, write_link_tables},
};

/* Of an orphan, only the elements are stored. */
static int run_step(model_file *file, const flush_step *step, error_report *error)
{
    int status = -1;
    object_list objects = {0};
    for (size_t i = 0; i < file->changed_count; i++) {
        model_object *object = file->changed[i];
        if ((object_due_changes(object) & step->changes) &&
            (step->changes == CHANGED_ELEMENTS || object_is_attached(object)) &&
            object_list_append(&objects, object, error) < 0)
            goto done;
    }
    status = objects.count > 0 ? step->run(file, &objects, error) : 0;
done:
    free((void *)objects.items);
    return status;
}

/* False when the flush cannot go on. */
static bool run_steps(model_file *file, const flush_step *steps, size_t count)
{
    error_report cause;
    for (size_t i = 0; i < count; i++) {
        if (file_store_is_down(file))
            return false;
        if (run_step(file, &steps[i], &cause) < 0) {
            file_defer_failure(file, NULL, &cause);
            return false;
        }
    }
    return !file_store_is_down(file);
}

__attribute__((unused)) static bool has_waiting_changes(const model_file *file)
{
    for (size_t i = 0; i < file->changed_count; i++)
        if (object_is_attached(file->changed[i]))
            return true;
    return false;
}

static void store_changes(model_file *file, flush_kind kind)
{
    bool closing = kind == FLUSH_CLOSING;
    error_report cause;
    kv_expect_burst(file->store, true);
    if (closing && orphans_delete_all(file, &cause) < 0)
        file_defer_failure(file, NULL, &cause);
    if (orphans_adopt_surviving(file, &cause) < 0)
        file_defer_failure(file, NULL, &cause);

    if (ranks_share_failures(file, run_steps(file, DATA_STEPS, COUNT_OF(DATA_STEPS))) &&
        run_steps(file, METADATA_STEPS, COUNT_OF(METADATA_STEPS)) &&
        consolidation_after_writes(file, kind != FLUSH_PLAIN, &cause) < 0)
        file_defer_failure(file, "the consolidated metadata", &cause);

    staging_clean(file, closing);
    if (kv_flush(file->store, &cause) < 0)
        file_defer_failure(file, NULL, &cause);
    assert(file->failures.count > 0 || !has_waiting_changes(file)); /* invariant 4 */
}

/* A fill value that is left as it is changes no element, so a failure here is not reported. */
void flush_settle_fills(model_file *file)
{
    size_t cursor = 0;
    if (!file->writable || file_is_inherited(file))
        return;
    staging_wait(file);
    for (model_object *object; (object = map_next(&file->objects, &cursor));)
        if (fill_settle(object, ERROR_IGNORED) < 0)
            return;
}

int flush_file(model_file *file, flush_kind kind, error_report *error)
{
    if (file_is_inherited(file))
        return 0;
    staging_wait(file);
    /* The root rank may move keys, so the chunks of all ranks go first. */
    ranks_store_elements(file);
    if (communicator_agree(file->communicator, 0, error) < 0)
        return -1;

    file->flush_number++;
    file->is_flushing = true;
    if (file->writable)
        store_changes(file, kind);
    int status = file_take_failures(file, error);
    file->is_flushing = false;
    ranks_forget_chunks(file);
    return communicator_agree(file->communicator, status, error);
}
