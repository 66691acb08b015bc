#include "storage/model/save/link_table.h"

#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"
#include "storage/model/save/link_conflict.h"
#include "storage/model/save/link_text.h"
#include "storage/model/save/node.h"

#include <stdlib.h>
#include <string.h>

static int set_text(json *entry, const char *key, const void *text, error_report *error)
{
    return json_set(entry, key, value_name_to_json(text), error);
}

/* An external link's value is a byte of flags, a file's name and a path, each with its NUL. */
static const char *external_path(const group_link *link)
{
    const char *value = (const char *)link->value.data;
    size_t size = link->value.size;
    if (link->link_class != LINK_EXTERNAL || size < 3 || value[0] != 0 || value[size - 1] != 0)
        return NULL;
    size_t path_at = strlen(value + 1) + 2;
    return path_at < size && path_at + strlen(value + path_at) + 1 == size ? value + path_at : NULL;
}

static int describe_value(const group_link *link, json *entry, error_report *error)
{
    const char *path = external_path(link);
    if (link->link_class == LINK_HARD)
        return json_set(entry, "hard", hints_new_target(&link->target), error);
    if (link->link_class == LINK_SOFT)
        return set_text(entry, "soft", link->value.size ? (char *)link->value.data : "", error);
    if (path && set_text(entry, "file", link->value.data + 1, error) < 0)
        return -1;
    if (path)
        return set_text(entry, "path", path, error);
    if (json_set(entry, "class", json_new_int64(link->link_class), error) < 0)
        return -1;
    return json_set(entry, "value", json_new_base64(buffer_view(&link->value)), error);
}

static json *describe(const group_link *link, error_report *error)
{
    if (link->owned)
        return json_copy(link->owned->document);
    json *entry = json_new_object();
    if (entry && (describe_value(link, entry, error) < 0 ||
                  document_describe_link(link, entry, error) < 0)) {
        json_free(entry);
        return NULL;
    }
    return entry;
}

/* Owns `entry`. */
static int note_change(const group_link *link, json *entry, error_report *error)
{
    group_state *state = link->group->group;
    bool is_placeholder = link->owned && dataset_is_placeholder(link->owned);
    json **changes = is_placeholder ? &state->placeholder_changes : &state->link_table_changes;
    json *key = value_name_to_json(link->name);
    int status = -1;
    if (key && (*changes || (*changes = json_new_object()))) {
        status = json_set(*changes, json_text(key), entry, error);
        object_mark(link->group, is_placeholder ? CHANGED_NODE : CHANGED_LINK_TABLE);
    } else {
        json_free(entry);
        (void)error_no_memory(error);
    }
    json_free(key);
    return status;
}

int link_table_record(const group_link *link, error_report *error)
{
    return note_change(link, describe(link, error), error);
}

int link_table_erase(const group_link *link, error_report *error)
{
    if (link->owned && link->owned->form != FORM_EMBEDDED)
        return 0;
    return note_change(link, json_new_null(), error);
}

static int edit_table(void *context, json *document, bool existed, error_report *error)
{
    const model_object *group = context;
    JSON_EACH (change, group->group->link_table_changes) {
        if (existed && link_conflict_check_change(group, change, document, error) < 0)
            return -1;
    }
    json *attributes = hints_member(document, "attributes", error);
    if (!attributes || json_set(attributes, "version", json_new_int64(HINTS_VERSION), error) < 0 ||
        hints_merge(attributes, "links", group->group->link_table_changes, error) < 0)
        return -1;
    if (group->group->has_new_link_count)
        hints_remove(attributes, "link_count");
    if (group->group->has_new_link_count && group->link_count > 1 &&
        json_set(attributes, "link_count", json_new_uint64(group->link_count), error) < 0)
        return -1;
    /* They come last, so that the text can take more at its end. */
    json *links = json_detach(attributes, "links");
    return links ? json_set(attributes, "links", links, error) : 0;
}

static bool is_needed(const model_object *group)
{
    JSON_EACH (change, group->group->link_table_changes) {
        if (json_kind_of(change) != JSON_NULL)
            return true;
    }
    return group->group->link_table || group->link_count > 1;
}

int link_table_embed(model_object *object, error_report *error)
{
    if (document_edit(object, object->document, false, error) < 0)
        return -1;
    document_saved(object, object->document);
    if (link_table_record(object->primary, error) < 0) {
        object_mark(object, CHANGED_NODE);
        return -1;
    }
    return 0;
}

static void forget_changes(model_object *group)
{
    json_free(group->group->link_table_changes);
    group->group->link_table_changes = NULL;
    group->group->has_new_link_count = false;
    object_unmark(group, CHANGED_LINK_TABLE);
}

/* Other writers' entries stay unknown, as their links do, so that a change to one is noticed. */
static int keep_own_entries(group_state *state, json *written, error_report *error)
{
    json *attributes = json_get(written, "attributes");
    json *known = json_get(json_get(state->link_table, "attributes"), "links");
    hints_remove(attributes, "links");
    if (known && json_set(attributes, "links", json_copy(known), error) < 0)
        return -1;
    return hints_merge(attributes, "links", state->link_table_changes, error);
}

/* A group has the child only while the table holds more than its version. */
static int take_written(model_object *group, zarr_write *write, byte_buffer *edited,
                        error_report *error)
{
    group_state *state = group->group;
    if (write->was_as_expected) {
        consolidation_note(group, LINK_TABLE_NAME, NULL);
        return link_text_adopt(group, edited, error);
    }
    buffer_free(&state->link_table_text);
    if (json_count(json_get(write->written, "attributes")) > 1) {
        consolidation_note(group, LINK_TABLE_NAME, write->written);
        if (keep_own_entries(state, write->written, error) < 0)
            return -1;
        json_free(state->link_table);
        state->link_table = write->written;
        write->written = NULL;
        return group_add_child(group, LINK_TABLE_NAME, error) ? 0 : -1;
    }
    if (consolidation_before_change(group, LINK_TABLE_NAME, error) < 0 ||
        (file_writes_metadata(group->file) &&
         kv_delete_prefix(group->file->store, write->prefix, error) < 0))
        return -1;
    json_free(state->link_table);
    state->link_table = NULL;
    return 0;
}

static zarr_write plan_write(model_object *group, const json *empty, byte_buffer *edited)
{
    if (file_writes_metadata(group->file))
        link_text_edit(group, edited);
    return (zarr_write){.prefix = object_child_prefix(group, LINK_TABLE_NAME, ERROR_IGNORED),
                        .known = empty,
                        .is_new = true,
                        .edit = edit_table,
                        .context = group,
                        .expected = edited->size > 0 ? link_text_of(group) : (byte_view){0},
                        .edited = buffer_view(edited)};
}

static void finish_write(zarr_write *write, byte_buffer *edited)
{
    model_object *group = write->context;
    if (write->outcome != ZARR_WRITTEN)
        consolidation_note(group, LINK_TABLE_NAME, NULL);
    if (write->outcome == ZARR_REFUSED)
        object_drop_changes(group, CHANGED_LINK_TABLE, &write->error);
    else if (write->outcome == ZARR_FAILED || take_written(group, write, edited, &write->error) < 0)
        object_hold_back(group, CHANGED_LINK_TABLE, &write->error);
    else
        forget_changes(group);
    zarr_write_clear(write);
    buffer_free(edited);
}

int link_tables_write(model_file *file, model_object *const *groups, size_t group_count,
                      error_report *error)
{
    zarr_write *writes = malloc(group_count * sizeof *writes);
    byte_buffer *texts = calloc(group_count, sizeof *texts);
    json *empty = zarr_group_document(file->format);
    size_t count = 0;
    int status = writes && texts && empty ? 0 : error_no_memory(error);
    if (status < 0)
        goto done;
    for (size_t i = 0; i < group_count; i++) {
        model_object *group = groups[i];
        /* Invariant 3: the table waits for a new group whose own document failed. */
        if (!object_is_node(group) && (group->changes & CHANGED_DOCUMENT))
            continue;
        if (object_is_node(group) && is_needed(group)) {
            writes[count] = plan_write(group, empty, &texts[count]);
            count++;
        } else {
            forget_changes(group);
        }
    }
    nodes_send(file, writes, count);
    for (size_t i = 0; i < count; i++)
        finish_write(&writes[i], &texts[i]);
done:
    json_free(empty);
    free(texts);
    free(writes);
    return status;
}
