#include "storage/model/save/node.h"

#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* What the root rank's write will make of the document. */
static zarr_outcome predict(zarr_write *write)
{
    if (!(write->written = json_copy(write->known)))
        (void)error_no_memory(&write->error);
    else if (write->edit(write->context, write->written, false, &write->error) == 0)
        return ZARR_WRITTEN;
    return write->error.kind == ERROR_NO_MEMORY ? ZARR_FAILED : ZARR_REFUSED;
}

void nodes_send(const model_file *file, zarr_write *writes, size_t count)
{
    assert(!file_is_inherited(file)); /* invariant 11 */
    if (file_writes_metadata(file))
        zarr_nodes_write(file->store, file->format, writes, count);
    else
        for (size_t i = 0; i < count; i++)
            writes[i].outcome = predict(&writes[i]);
}

bool file_store_is_down(model_file *file)
{
    failure_log *log = &file->failures;
    if (!log->store_is_down && log->count > log->count_at_probe && file->is_flushing &&
        file->capabilities.has_latency) {
        kv_request probe = {.operation = KV_STAT, .key = ORPHAN_PREFIX "probe"};
        log->store_is_down = kv_run(file->store, &probe) == KV_FAILED;
        log->count_at_probe = log->count;
        kv_request_free(&probe);
    }
    return log->store_is_down;
}

/* These groups may have members in the store from now on. */
static void confirm_reserved(model_object *group)
{
    for (; group; group = group->stored_in)
        if (group->life == LIFE_RESERVED)
            object_become(group, LIFE_STORED);
}

void node_stored(model_object *object, json *document, const json *entry)
{
    document_saved(object, document);
    confirm_reserved(object->stored_in);
    if (object->group)
        consolidation_note(object, "", entry);
    else
        consolidation_note(object->stored_in, object->stored_name, entry);
}

/* A write that failed may have landed. */
static void doubt(model_object *object)
{
    if (object->stored_in)
        consolidation_note(object->stored_in, object->stored_name, NULL);
    else if (object == object->file->root)
        consolidation_note(object, "", NULL);
}

void node_failed(model_object *object, const error_report *cause)
{
    doubt(object);
    confirm_reserved(object);
    object_hold_back(object, CHANGED_DOCUMENT, cause);
}

void node_refused(model_object *object, const error_report *cause)
{
    doubt(object);
    confirm_reserved(object);
    object_drop_changes(object, CHANGED_DOCUMENT, cause);
    if (!object->dataset || object_is_node(object))
        return;
    /* Whatever lies under its name is another writer's, and must outlast this object. */
    dataset_close_chunks(object);
    object_leave_place(object);
    object_become(object, LIFE_FAILED);
}

/* What identifies an object must stay as it is, since a rival's document is compared with it. An
 * edit may add a token, and may change the fields that identify an array without one. */
static bool keeps_identity(const model_object *object)
{
    return !(object->changes & CHANGED_DOCUMENT & ~CHANGED_SHAPE) || object == object->file->root ||
           hints_token_of(object->document, "id") != 0;
}

static zarr_write plan_write(model_object *object, zarr_edit edit)
{
    uint64_t hash = object->text_hash != 0 && keeps_identity(object) ? object->text_hash : 0;
    bool is_editable = edit == document_edit && (!object_is_node(object) || hash != 0);
    object->text_hash = 0;
    return (zarr_write){
        .prefix = object_prefix(object, ERROR_IGNORED),
        .known = object->document,
        .editable = is_editable ? object->document : NULL,
        .editable_hash = is_editable ? hash : 0,
        .mark = object->group ? object->group->consolidation.version.nonce : "",
        .is_new = !object_is_node(object) || object->life == LIFE_IMPLICIT,
        .attributes_only =
            edit == document_edit && !(object->changes & (CHANGED_SHAPE | CHANGED_FILL)),
        .edit = edit,
        .context = object,
        .likely = object->dataset ? gather_latest_document(object->dataset->chunks) : NULL,
    };
}

/* What was just written need not be read to check it. */
static void note_version(model_object *object, const zarr_write *write)
{
    dataset_note_version(object, write->version);
    if (!object->group || object->file->format != 3)
        return;
    consolidated_version *known = &object->group->consolidation.version;
    object->group->checked_version = write->version;
    if (known->state == write->consolidated.state &&
        strcmp(known->nonce, write->consolidated.nonce) == 0)
        known->stored = write->version;
}

static void take_written(zarr_write *write)
{
    model_object *object = write->context;
    json *text = object->dataset && write->text.size > 0
                     ? json_new_verbatim(buffer_view(&write->text))
                     : NULL;
    json *document = write->written ? write->written : write->editable;
    node_stored(object, document, text ? text : document);
    note_version(object, write);
    if (write->text.size > 0)
        object->text_hash = zarr_text_hash(buffer_view(&write->text), write->consolidated.nonce);
    write->written = NULL;
    json_free(text);
}

static void take_failure(zarr_write *write)
{
    model_object *object = write->context;
    json *unedited = zarr_write_undo(write);
    if (unedited) {
        json_free(object->document);
        object->document = unedited;
    }
    (write->outcome == ZARR_REFUSED ? node_refused : node_failed)(object, &write->error);
}

int nodes_write(model_file *file, model_object *const *objects, size_t count, error_report *error)
{
    if (count == 0)
        return 0;
    zarr_write *writes = malloc(count * sizeof *writes);
    if (!writes)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        /* Invariant 3. */
        assert(!objects[i]->stored_in || object_is_node(objects[i]->stored_in));
        writes[i] = plan_write(objects[i], document_edit);
    }
    nodes_send(file, writes, count);
    for (zarr_write *write = writes; write < writes + count; write++) {
        file->has_shrunk_metadata |= write->has_shrunk;
        (write->outcome == ZARR_WRITTEN ? take_written : take_failure)(write);
        zarr_write_clear(write);
    }
    free(writes);
    return 0;
}

int node_write_early(model_object *object, zarr_edit edit, error_report *error)
{
    zarr_write write = plan_write(object, edit);
    nodes_send(object->file, &write, 1);
    /* Of writers that create one group, the first gives it its token. */
    const json *id = json_get(hints_of(write.written), "id");
    if (write.outcome == ZARR_WRITTEN && id && json_get(hints_of(object->document), "id") &&
        json_set(hints_of(object->document), "id", json_copy(id), &write.error) < 0)
        write.outcome = ZARR_FAILED;
    if (write.outcome != ZARR_WRITTEN)
        doubt(object);
    else if (object->group && object->file->format == 3)
        object->group->checked_version = write.version;
    zarr_write_clear(&write);
    if (write.outcome == ZARR_WRITTEN)
        return 0;
    *error = write.error;
    if (write.outcome == ZARR_REFUSED)
        error->kind = ERROR_EXISTS;
    return -1;
}
