/* Writes what waits, in the order of invariants 3 and 7: chunks, then documents with parents first,
 * then consolidated metadata. What could not be written keeps waiting (invariant 4). */
#include "storage/model/hierarchy.h"
#include "storage/model/link/name.h"

#include <stdlib.h>
#include <unistd.h>

/* Bounds the documents that are held twice. */
enum {
    WAVE_SIZE = 4096
};

typedef struct object_list {
    model_object **objects;
    size_t count;
} object_list;

/* The objects with some of these changes. An orphan has only elements. Free `objects`. */
static int list_changed(const model_file *file, unsigned changes, object_list *list,
                        error_report *error)
{
    list->count = 0;
    if (!(list->objects = (model_object **)calloc(file->changed_count + 1, sizeof(model_object *))))
        return error_no_memory(error);
    for (size_t i = 0; i < file->changed_count; i++)
        if ((file->changed[i]->changes & changes) &&
            (changes == CHANGED_ELEMENTS || object_is_attached(file->changed[i])))
            list->objects[list->count++] = file->changed[i];
    return 0;
}

typedef int (*flush_step)(model_file *file, object_list *list, error_report *error);

static int run_step(model_file *file, unsigned changes, flush_step step, error_report *error)
{
    object_list list;
    if (file->changed_count == 0)
        return 0;
    if (list_changed(file, changes, &list, error))
        return -1;
    int result = list.count ? step(file, &list, error) : 0;
    free((void *)list.objects);
    return result;
}

static int prepare(model_file *file, object_list *list, error_report *error)
{
    (void)file;
    return attributes_prepare(list->objects, list->count, error);
}

/* Owns `document`. */
static void finish_object(model_object *object, json *document)
{
    json_free(object->document);
    object->document = document;
    object->is_unsaved = false;
    attributes_saved(object->attributes);
    object_unmark(object, CHANGED_DOCUMENT);
    if (object->group) {
        json_free(object->group->placeholder_changes);
        object->group->placeholder_changes = NULL;
    }
    if (object->dataset)
        dataset_shape_saved(object->dataset);
}

static int store_in_parent(model_object *object, error_report *error)
{
    json *document = json_copy(object->document);
    if (!document)
        return error_no_memory(error);
    if (document_edit(object, document, false, error)) {
        json_free(document);
        return -1;
    }
    finish_object(object, document);
    if (extras_record(object->home, error) == 0)
        return 0;
    object_mark(object, CHANGED_NODE);
    return -1;
}

/* For changes that can never be stored, so that they do not hold back the rest. */
static void give_up(model_object *object, unsigned changes, const char *cause)
{
    error_report report;
    error_format(&report, ERROR_EXISTS, "%s", cause);
    object_blame(object, "store", &report);
    file_keep_late_error(object->file, &report);
    object_unmark(object, changes);
}

static int place_object(model_object *object, error_report *error)
{
    if (object->storage == STORED_IN_PARENT)
        return store_in_parent(object, error);
    /* Where netCDF's variable belongs may have changed with its neighbours. */
    bool may_move = object->home && (!object->stored_in || name_of_variable(object->home->name));
    return may_move ? placement_settle(object, error) : 0;
}

static int place(model_file *file, object_list *list, error_report *error)
{
    (void)file;
    for (size_t i = 0; i < list->count; i++) {
        if (place_object(list->objects[i], error) == 0)
            continue;
        if (error->kind != ERROR_EXISTS)
            return object_blame(list->objects[i], "store", error);
        give_up(list->objects[i], CHANGED_DOCUMENT | CHANGED_EXTRAS, error->message);
    }
    return 0;
}

/* Its chunks would land in the other writer's array. */
static int yield_to_rival(model_object *dataset, error_report *error)
{
    give_up(dataset, dataset->changes, "another program has created it");
    gather_settle(dataset->dataset->chunks);
    gather_array_close(dataset->dataset->chunks);
    dataset->dataset->chunks = NULL;
    dataset->damage = text_format(error, "another program created a dataset of this name first");
    return dataset->damage ? 0 : -1;
}

/* On a remote store this costs a request each, which is spared in a group that is new too. */
static bool may_have_rival(const model_object *dataset)
{
    return !dataset->is_stored && dataset->home && dataset->stored_in &&
           !(dataset->stored_in->group->is_created_here && kv_is_remote(dataset->file->store));
}

static int look_for_rivals(model_file *file, object_list *list, error_report *error)
{
    zarr_node *nodes = calloc(list->count, sizeof *nodes);
    size_t count = 0;
    int result = nodes ? 0 : error_no_memory(error);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        if (!may_have_rival(list->objects[i]))
            continue;
        list->objects[count] = list->objects[i];
        result = (nodes[count++].prefix = placement_prefix(list->objects[i], error)) ? 0 : -1;
    }
    if (result == 0)
        result = zarr_nodes_read(file->store, file->format, nodes, count, error);
    for (size_t i = 0; i < count; i++) {
        error_report cause;
        if (result == 0 && nodes[i].document &&
            document_check_identity(list->objects[i], nodes[i].document, &cause))
            result = yield_to_rival(list->objects[i], error);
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
        arrays[i] = list->objects[i]->dataset->chunks;
    int result = gather_flush(arrays, list->count, error);
    for (size_t i = 0; i < list->count && result == 0; i++)
        object_unmark(list->objects[i], CHANGED_ELEMENTS);
    free((void *)arrays);
    return result;
}

static int node_written(model_object *object, json *document, error_report *error)
{
    object->is_stored = object->is_published = true;
    object->is_implicit = false;
    int result = object->group
                     ? copies_note(object, "", document, error)
                     : copies_note(object->stored_in, object->stored_name, document, error);
    finish_object(object, document);
    return result;
}

static int extras_written(model_object *group, json *document, error_report *error)
{
    group_state *state = group->group;
    json_free(state->extras);
    json_free(state->link_changes);
    state->extras = document;
    state->link_changes = NULL;
    object_unmark(group, CHANGED_EXTRAS | CHANGED_GROUP_COUNT);
    if (!extras_are_empty(document))
        return children_add(group, EXTRAS_NAME, error)
                   ? copies_note(group, EXTRAS_NAME, document, error)
                   : -1;

    char *prefix = placement_child_prefix(group, EXTRAS_NAME, error);
    int result =
        !prefix || copies_before_delete(group, EXTRAS_NAME, error) ||
        (!team_follows(group->file) && kv_delete_prefix(group->file->store, prefix, error));
    json_free(state->extras);
    state->extras = NULL;
    free(prefix);
    return result ? -1 : 0;
}

static int send_writes(const model_file *file, zarr_write *writes, size_t count,
                       error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (!writes[i].prefix)
            return -1;
    if (!team_follows(file))
        return zarr_nodes_write(file->store, file->format, writes, count, error);
    /* The leader writes, and this member only works out what the documents become. */
    for (zarr_write *write = writes; write < writes + count; write++) {
        if (!(write->written = json_copy(write->known)))
            return error_no_memory(error);
        if (write->edit(write->context, write->written, false, error))
            return -1;
    }
    return 0;
}

int flush_early(model_object *object, zarr_edit edit, error_report *error)
{
    zarr_write write = {.prefix = placement_prefix(object, error),
                        .known = object->document,
                        .is_new = !object->is_stored,
                        .edit = edit,
                        .context = object};
    int result = send_writes(object->file, &write, 1, error);
    if (result == 0 && write.refusal)
        result = error_set(error, ERROR_EXISTS, "%s", write.refusal);
    zarr_write_clear(&write);
    return result;
}

/* Runs writes whose contexts are objects, and gives each result to `written`. */
static int run_writes(model_file *file, zarr_write *writes, size_t count, unsigned changes,
                      int (*written)(model_object *, json *, error_report *), error_report *error)
{
    int result = send_writes(file, writes, count, error);
    for (zarr_write *write = writes; write < writes + count; write++) {
        if (result == 0 && write->refusal) {
            give_up(write->context, changes, write->refusal);
        } else if (result == 0) {
            result = written(write->context, write->written, error);
            write->written = NULL;
        }
        zarr_write_clear(write);
    }
    return result;
}

/* Takes out of the list, and plans, the nodes whose groups are stored. */
static size_t plan_wave(object_list *list, zarr_write *writes, error_report *error)
{
    size_t count = 0;
    for (size_t i = list->count; i-- > 0 && count < WAVE_SIZE;) {
        model_object *object = list->objects[i];
        if (object->stored_in && !object->stored_in->is_stored)
            continue;
        list->objects[i] = list->objects[--list->count];
        writes[count++] = (zarr_write){
            .prefix = placement_prefix(object, error),
            .known = object->document,
            .is_new = !object->is_stored || object->is_implicit,
            .attributes_only = !(object->changes & CHANGED_SHAPE),
            .edit = document_edit,
            .context = object,
        };
    }
    return count;
}

static int write_nodes(model_file *file, object_list *list, error_report *error)
{
    zarr_write *writes = calloc(list->count, sizeof *writes);
    int result = writes ? 0 : error_no_memory(error);
    for (size_t count = 0; result == 0 && (count = plan_wave(list, writes, error));)
        result = run_writes(file, writes, count, CHANGED_DOCUMENT, node_written, error);
    for (size_t i = 0; result == 0 && i < list->count; i++)
        give_up(list->objects[i], CHANGED_DOCUMENT, "its group could not be stored");
    free(writes);
    return result;
}

static int write_extras(model_file *file, object_list *list, error_report *error)
{
    zarr_write *writes = calloc(list->count, sizeof *writes);
    json *empty = zarr_group_document(file->format);
    size_t count = 0;
    int result = writes && empty ? 0 : error_no_memory(error);
    for (size_t i = 0; i < list->count && result == 0; i++) {
        model_object *group = list->objects[i];
        if (group->is_stored && extras_are_needed(group))
            writes[count++] =
                (zarr_write){.prefix = placement_child_prefix(group, EXTRAS_NAME, error),
                             .known = empty,
                             .is_new = true,
                             .edit = extras_edit,
                             .context = group};
        else
            object_unmark(group, CHANGED_EXTRAS | CHANGED_GROUP_COUNT);
    }
    if (result == 0)
        result = run_writes(file, writes, count, CHANGED_EXTRAS, extras_written, error);
    json_free(empty);
    free(writes);
    return result;
}

static int write_all(model_file *file, error_report *error)
{
    return orphans_settle(file, error) || run_step(file, CHANGED_DOCUMENT, prepare, error) ||
                   run_step(file, CHANGED_DOCUMENT, place, error) ||
                   run_step(file, CHANGED_ELEMENTS, look_for_rivals, error) ||
                   flush_elements(file, error) || copies_before_flush(file, error) ||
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
    if (file->process != getpid()) /* invariant 11 */
        return 0;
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
