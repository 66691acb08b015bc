/* Writing the documents of changed objects, and what each outcome makes of the object. */
#include "common/pool.h"
#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

/* Owns `document`. */
static void finish_object(model_object *object, json *document)
{
    if (document != object->document)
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

int node_store_in_parent(model_object *object, error_report *error)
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

void node_give_up(model_object *object, unsigned changes, const char *cause)
{
    error_report report;
    error_format(&report, ERROR_EXISTS, "%s", cause);
    object_blame(object, "store", &report);
    file_keep_late_error(object->file, &report);
    object_unmark(object, changes);
    if (object->dataset && !object->is_stored)
        draft_abandon(object);
}

zarr_write node_plan(model_object *object)
{
    error_report unused;
    return (zarr_write){
        .prefix = (draft_has_keys(object) ? draft_prefix : placement_prefix)(object, &unused),
        .known = object->document,
        .is_new = !object->is_stored || object->is_implicit,
        .edits_known = draft_has_keys(object) && object->file->format == 3,
        .attributes_only = !(object->changes & CHANGED_SHAPE),
        .edit = document_edit,
        .context = object,
    };
}

static int send_writes(const model_file *file, zarr_write *writes, size_t count,
                       error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (!writes[i].prefix)
            return error_no_memory(error);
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

static int publish_draft(void *writes, size_t index, error_report *error)
{
    zarr_write *write = (zarr_write *)writes + index;
    if (write->refusal || !draft_has_keys(write->context) ||
        draft_publish(write->context, error) == 0)
        return 0;
    if (error->kind != ERROR_EXISTS)
        return -1;
    write->refusal = text_format(error, "another program has created it");
    return write->refusal ? 0 : -1;
}

int nodes_send(const model_file *file, zarr_write *writes, size_t count, error_report *error)
{
    if (send_writes(file, writes, count, error))
        return -1;
    return kv_is_remote(file->store) ? 0 : pool_for_each(count, publish_draft, writes, error);
}

static int node_written(model_object *object, json *document, error_report *error)
{
    object->is_stored = object->is_published = true;
    object->is_implicit = false;
    draft_end(object);
    int result = object->group
                     ? copies_note(object, "", document, error)
                     : copies_note(object->stored_in, object->stored_name, document, error);
    finish_object(object, document);
    return result;
}

/* Clears the writes, whose contexts are objects, and gives each result to `written`. */
static int finish_writes(zarr_write *writes, size_t count, int result, unsigned changes,
                         int (*written)(model_object *, json *, error_report *),
                         error_report *error)
{
    for (zarr_write *write = writes; write < writes + count; write++) {
        model_object *object = write->context;
        if (result == 0 && write->refusal) {
            node_give_up(object, changes, write->refusal);
        } else if (result == 0) {
            result = written(object, write->written, error);
            write->written = NULL;
        } else if (object->is_stored) {
            draft_end(object);
        }
        zarr_write_clear(write);
    }
    return result;
}

int nodes_finish(zarr_write *writes, size_t count, int status, error_report *error)
{
    return finish_writes(writes, count, status, CHANGED_DOCUMENT, node_written, error);
}

int node_write_early(model_object *object, zarr_edit edit, error_report *error)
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

int nodes_write_extras(model_file *file, model_object *const *groups, size_t group_count,
                       error_report *error)
{
    zarr_write *writes = calloc(group_count, sizeof *writes);
    json *empty = zarr_group_document(file->format);
    size_t count = 0;
    int result = writes && empty ? 0 : error_no_memory(error);
    for (size_t i = 0; i < group_count && result == 0; i++) {
        model_object *group = groups[i];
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
        result = finish_writes(writes, count, send_writes(file, writes, count, error),
                               CHANGED_EXTRAS, extras_written, error);
    json_free(empty);
    free(writes);
    return result;
}
