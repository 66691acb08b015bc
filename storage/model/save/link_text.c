#include "storage/model/save/link_text.h"

#include "common/limits.h"
#include "storage/model/format/hints.h"

#include <string.h>

enum {
    FEW_LINKS = 64,
    MOST_CUTS = 16, /* each takes a pass over the text */
};

static json *links_of(const model_object *group)
{
    return json_get(json_get(group->group->link_table, "attributes"), "links");
}

byte_view link_text_of(const model_object *group)
{
    group_state *state = group->group;
    const json *table = state->link_table;
    if (state->link_table_text.size == 0 && json_count(links_of(group)) > FEW_LINKS &&
        json_print(group->file->format == 3 ? table : json_get(table, "attributes"),
                   &state->link_table_text, ERROR_IGNORED) < 0)
        buffer_free(&state->link_table_text);
    return buffer_view(&state->link_table_text);
}

/* Appends a comma, and the entry with its key. */
static int print_entry(const json *entry, byte_buffer *text)
{
    size_t start = text->size;
    json *alone = json_with(json_new_object(), json_key(entry), json_copy(entry));
    int status = json_print(alone, text, ERROR_IGNORED);
    json_free(alone);
    if (status == 0) {
        text->data[start] = ',';
        text->size--;
    }
    return status;
}

/* A committed type's attributes could spell the same, so the entry must be found only once. */
static int cut_entry(const json *entry, byte_buffer *text)
{
    byte_buffer printed = {0};
    if (print_entry(entry, &printed) < 0) {
        buffer_free(&printed);
        return -1;
    }
    size_t size = printed.size - strlen(",");
    const uint8_t *wanted = printed.data + strlen(","), *end = text->data + text->size;
    uint8_t *at = memmem(text->data, text->size, wanted, size);
    bool is_unique = at && !memmem(at + 1, (size_t)(end - at - 1), wanted, size);
    buffer_free(&printed);
    if (!is_unique)
        return -1;
    at -= at[-1] == ',';
    memmove(at, at + size + 1, (size_t)(end - at) - size - 1);
    text->size -= size + 1;
    return 0;
}

/* A changed entry moves to the end, where the new ones go. */
static int apply_changes(const model_object *group, byte_buffer *text)
{
    const json *changes = group->group->link_table_changes;
    size_t cuts = 0;
    JSON_EACH (change, changes) {
        const json *known = json_get(links_of(group), json_key(change));
        if (known && (++cuts > MOST_CUTS || cut_entry(known, text) < 0))
            return -1;
    }
    JSON_EACH (change, changes) {
        if (json_kind_of(change) != JSON_NULL && print_entry(change, text) < 0)
            return -1;
    }
    return 0;
}

/* A slow store gets its consolidated metadata back at each flush while that is small, which needs
 * the parsed table. */
void link_text_edit(const model_object *group, byte_buffer *edited)
{
    const group_state *state = group->group;
    const char *end = group->file->format == 3 ? "}}}" : "}}";
    byte_view text = link_text_of(group);
    bool are_links_last =
        !json_next(links_of(group)) &&
        (group->file->format == 2 || !json_next(json_get(state->link_table, "attributes")));
    if (text.size <= (group->file->capabilities.has_latency ? ZARR_SMALL_TEXT : 0) ||
        state->has_new_link_count || !are_links_last || json_count(links_of(group)) <= FEW_LINKS)
        return;
    if (buffer_reserve(edited, text.size + ZARR_SMALL_TEXT, ERROR_IGNORED) < 0 ||
        buffer_append(edited, text.data, text.size - strlen(end), ERROR_IGNORED) < 0 ||
        apply_changes(group, edited) < 0 ||
        buffer_append(edited, end, strlen(end), ERROR_IGNORED) < 0 ||
        edited->size > MAX_DOCUMENT_SIZE)
        buffer_free(edited);
}

int link_text_adopt(model_object *group, byte_buffer *edited, error_report *error)
{
    group_state *state = group->group;
    buffer_free(&state->link_table_text);
    JSON_EACH (change, state->link_table_changes)
        hints_remove(links_of(group), json_key(change));
    if (hints_merge(json_get(state->link_table, "attributes"), "links", state->link_table_changes,
                    error) < 0)
        return -1;
    state->link_table_text = *edited;
    *edited = (byte_buffer){0};
    return 0;
}
