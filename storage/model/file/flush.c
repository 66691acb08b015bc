/* Writes what waits, in the order of invariants 3 and 7: chunks, then documents with parents first,
 * then consolidated metadata. What could not be written keeps waiting (invariant 4). */
#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>

/* Bounds the documents that are held twice. */
enum {
    WAVE_SIZE = 4096
};

/* The objects with some of these changes. An orphan has only elements. */
static int list_changed(const model_file *file, unsigned changes, object_list *list,
                        error_report *error)
{
    for (size_t i = 0; i < file->changed_count; i++)
        if ((file->changed[i]->changes & changes) &&
            (changes == CHANGED_ELEMENTS || object_is_attached(file->changed[i])) &&
            object_list_append(list, file->changed[i], error))
            return -1;
    return 0;
}

typedef int (*flush_step)(model_file *file, object_list *list, error_report *error);

static int run_step(model_file *file, unsigned changes, flush_step step, error_report *error)
{
    object_list list = {0};
    int result = list_changed(file, changes, &list, error);
    if (result == 0 && list.count > 0)
        result = step(file, &list, error);
    free((void *)list.items);
    return result;
}

static int prepare(model_file *file, object_list *list, error_report *error)
{
    (void)file;
    return attributes_prepare(list->items, list->count, error);
}

static int place_object(model_object *object, error_report *error)
{
    if (object->storage == STORED_IN_PARENT)
        return node_store_in_parent(object, error);
    /* Where netCDF's variable belongs may have changed with its neighbours. */
    bool may_move = object->home && (!object->stored_in || name_of_variable(object->home->name));
    return may_move ? placement_settle(object, error) : 0;
}

static int place(model_file *file, object_list *list, error_report *error)
{
    (void)file;
    for (size_t i = 0; i < list->count; i++) {
        if (place_object(list->items[i], error) == 0)
            continue;
        if (error->kind != ERROR_EXISTS)
            return object_blame(list->items[i], "store", error);
        node_give_up(list->items[i], CHANGED_DOCUMENT | CHANGED_EXTRAS, error->message);
    }
    return 0;
}

/* Chunks that are no draft would land in the other writer's array. On a remote store looking costs
 * a request each, which is spared in a group that is new too. */
static bool may_have_rival(const model_object *dataset)
{
    return !dataset->is_stored && !dataset->dataset->is_draft && dataset->home &&
           dataset->stored_in &&
           !(dataset->stored_in->group->is_created_here && kv_is_remote(dataset->file->store));
}

static int look_for_rivals(model_file *file, object_list *list, error_report *error)
{
    zarr_node *nodes = calloc(list->count, sizeof *nodes);
    size_t count = 0;
    int result = nodes ? 0 : error_no_memory(error);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        if (!may_have_rival(list->items[i]))
            continue;
        list->items[count] = list->items[i];
        result = (nodes[count++].prefix = placement_prefix(list->items[i], error)) ? 0 : -1;
    }
    if (result == 0)
        result = zarr_nodes_read(file->store, file->format, nodes, count, error);
    for (size_t i = 0; i < count; i++) {
        error_report cause;
        if (result == 0 && nodes[i].document &&
            document_check_identity(list->items[i], nodes[i].document, &cause))
            node_give_up(list->items[i], CHANGED_DOCUMENT, "another program has created it");
        zarr_node_clear(&nodes[i]);
    }
    free(nodes);
    return result;
}

static int write_chunks(model_file *file, object_list *list, error_report *error)
{
    (void)file;
    gather_array **arrays = (gather_array **)calloc(list->count, sizeof(gather_array *));
    if (!arrays)
        return error_no_memory(error);
    for (size_t i = 0; i < list->count; i++)
        arrays[i] = list->items[i]->dataset->chunks;
    int result = gather_flush(arrays, list->count, error);
    for (size_t i = 0; i < list->count && result == 0; i++)
        object_unmark(list->items[i], CHANGED_ELEMENTS);
    free((void *)arrays);
    return result;
}

/* Takes out of the list, and plans, the nodes whose groups are stored. */
static size_t plan_wave(object_list *list, zarr_write *writes)
{
    size_t count = 0;
    for (size_t i = list->count; i-- > 0 && count < WAVE_SIZE;) {
        model_object *object = list->items[i];
        if (object->stored_in && !object->stored_in->is_stored)
            continue;
        list->items[i] = list->items[--list->count];
        writes[count++] = node_plan(object);
    }
    return count;
}

static int write_nodes(model_file *file, object_list *list, error_report *error)
{
    zarr_write *writes = calloc(list->count, sizeof *writes);
    int result = writes ? 0 : error_no_memory(error);
    for (size_t count = 0; result == 0 && (count = plan_wave(list, writes));)
        result = nodes_finish(writes, count, nodes_send(file, writes, count, error), error);
    for (size_t i = 0; result == 0 && i < list->count; i++)
        node_give_up(list->items[i], CHANGED_DOCUMENT, "its group could not be stored");
    free(writes);
    return result;
}

static int write_extras(model_file *file, object_list *list, error_report *error)
{
    return nodes_write_extras(file, list->items, list->count, error);
}

static int write_all(model_file *file, error_report *error)
{
    return orphans_settle(file, error) || run_step(file, CHANGED_DOCUMENT, prepare, error) ||
                   run_step(file, CHANGED_DOCUMENT, place, error) ||
                   run_step(file, CHANGED_ELEMENTS, look_for_rivals, error) ||
                   flush_elements(file, error) ||
                   copies_before_writes(file, file->changed, file->changed_count, error) ||
                   run_step(file, CHANGED_DOCUMENT, write_nodes, error) ||
                   run_step(file, CHANGED_EXTRAS, write_extras, error) ||
                   copies_after_flush(file, error)
               ? -1
               : 0;
}

int flush_elements(model_file *file, error_report *error)
{
    return run_step(file, CHANGED_ELEMENTS, write_chunks, error);
}

void file_keep_late_error(model_file *file, const error_report *error)
{
    if (!file->has_late_error)
        file->late_error = *error;
    file->has_late_error = true;
}

int file_take_late_error(model_file *file, error_report *error)
{
    if (!file->has_late_error)
        return 0;
    file->has_late_error = false;
    *error = file->late_error;
    return -1;
}

int flush_file(model_file *file, bool closing, error_report *error)
{
    error_report failure;
    if (file_is_inherited(file))
        return 0;
    ahead_wait(file);
    /* A late error is reported last, so that it keeps nothing from being written. */
    if (team_agree(file->options.team, file->options.team ? flush_elements(file, error) : 0, error))
        return error_wrap(error, "cannot flush %s", kv_location(file->store));
    if (closing && file->writable && orphans_end(file, &failure))
        file_keep_late_error(file, &failure);
    int status = file->writable ? write_all(file, error) : 0;
    if (status)
        error_prepend(error, "cannot flush %s", kv_location(file->store));
    else
        status = file_take_late_error(file, error);
    drafts_tidy(file, closing);
    team_forget(file);
    return team_agree(file->options.team, status, error);
}

int model_file_flush(model_file *file, error_report *error)
{
    return flush_file(file, false, error);
}

int model_object_flush(model_object *object, error_report *error)
{
    return model_file_flush(object->file, error);
}
