/* Links that are no Zarr node. Placeholders are kept in their group's hints. Soft, external and
 * further hard links, and committed types, are kept in the attributes of its child `_hdf5`. */
#include "common/encoding.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"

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
    if (path)
        return set_text(entry, "file", link->value.data + 1, error) ||
                       set_text(entry, "path", path, error)
                   ? -1
                   : 0;
    if (json_set(entry, "class", json_new_int64(link->link_class), error))
        return -1;
    return json_set(entry, "value", value_bytes_to_json(buffer_view(&link->value)), error);
}

static json *describe(const group_link *link, error_report *error)
{
    if (link->resident)
        return json_copy(link->resident->document);
    json *entry = json_new_object();
    if (entry &&
        (describe_value(link, entry, error) || document_describe_link(link, entry, error))) {
        json_free(entry);
        return NULL;
    }
    return entry;
}

/* Owns `entry`. */
static int note_change(const group_link *link, json *entry, error_report *error)
{
    group_state *state = link->group->group;
    bool is_placeholder = link->resident && link->resident->dataset;
    json **changes = is_placeholder ? &state->placeholder_changes : &state->link_changes;
    json *key = value_name_to_json(link->name);
    int result = -1;
    if (key && (*changes || (*changes = json_new_object()))) {
        result = json_set(*changes, json_text(key), entry, error);
        object_mark(link->group, is_placeholder ? CHANGED_NODE : CHANGED_EXTRAS);
    } else {
        json_free(entry);
        error_format(error, ERROR_NO_MEMORY, "out of memory");
    }
    json_free(key);
    return result;
}

int extras_record(const group_link *link, error_report *error)
{
    return note_change(link, describe(link, error), error);
}

int extras_erase(const group_link *link, error_report *error)
{
    if (link->resident && link->resident->storage != STORED_IN_PARENT)
        return 0;
    return note_change(link, json_new_null(), error);
}

int extras_edit(void *context, json *document, bool existed, error_report *error)
{
    const model_object *group = context;
    json *attributes = hints_member(document, "attributes", error);
    (void)existed;
    if (!attributes || json_set(attributes, "version", json_new_int64(HINTS_VERSION), error) ||
        hints_merge(attributes, "links", group->group->link_changes, error))
        return -1;
    if (!(group->changes & CHANGED_GROUP_COUNT))
        return 0;
    hints_remove(attributes, "link_count");
    return group->link_count > 1
               ? json_set(attributes, "link_count", json_new_uint64(group->link_count), error)
               : 0;
}

bool extras_are_needed(const model_object *group)
{
    JSON_EACH(change, group->group->link_changes)
    {
        if (json_kind_of(change) != JSON_NULL)
            return true;
    }
    return group->group->extras || group->link_count > 1;
}

bool extras_are_empty(const json *document)
{
    return json_count(json_get(document, "attributes")) <= 1;
}

static int append_text(byte_buffer *value, const json *member, error_report *error)
{
    char *text = NULL;
    if (hints_read_text(json_text(member) ? json_text(member) : "", &text, error))
        return -1;
    int result = buffer_append(value, text, strlen(text) + 1, error);
    free(text);
    return result;
}

static int read_value(const json *entry, group_link *link, error_report *error)
{
    int64_t link_class = 0;
    if (json_get(entry, "hard"))
        return hints_read_target(json_get(entry, "hard"), &link->target, error);
    link->link_class = json_get(entry, "soft") ? LINK_SOFT : LINK_EXTERNAL;
    if (link->link_class == LINK_SOFT)
        return append_text(&link->value, json_get(entry, "soft"), error);
    if (json_get(entry, "file"))
        return buffer_append(&link->value, "", 1, error) ||
                       append_text(&link->value, json_get(entry, "file"), error) ||
                       append_text(&link->value, json_get(entry, "path"), error)
                   ? -1
                   : 0;
    if (!json_to_int64(json_get(entry, "class"), &link_class) || link_class < LINK_EXTERNAL ||
        link_class > 255 || !json_text(json_get(entry, "value")))
        return error_set(error, ERROR_CORRUPT, "it is of no known kind");
    link->link_class = (int)link_class;
    return base64_decode(json_text(json_get(entry, "value")), &link->value, error);
}

static int add_entry(model_object *group, const char *name, const json *entry, error_report *error)
{
    if (json_get(entry, "attributes")) {
        json *document = json_copy(entry);
        if (!document)
            return error_no_memory(error);
        return object_load(group->file, group, name, STORED_IN_PARENT, document, NULL, error) ? 0
                                                                                              : -1;
    }
    group_link *link = group_add_link(group, name, LINK_HARD, error);
    if (!link)
        return -1;
    load_link_hint(entry, link);
    if (read_value(entry, link, error) == 0)
        return 0;
    group_remove_link(link);
    return -1;
}

static int load_entry(model_object *group, const json *entry, error_report *error)
{
    char *name = NULL;
    group_link *taken = NULL;
    if (hints_read_text(json_key(entry), &name, error))
        return -1;
    bool is_hidden = name[0] == '/' && json_get(entry, "attributes") && !zarr_is_array(entry);
    int result = 0;
    /* Invariant 1: a node of the same name wins. */
    if (*name && (is_hidden || !strchr(name, '/')) &&
        (result = group_find_node(group, name, &taken, error)) == 0 && !taken &&
        add_entry(group, name, entry, error))
        result = error_wrap(error, "its link \"%s\" is damaged", name);
    free(name);
    return result;
}

static int load_entries(model_object *group, const json *entries, error_report *error)
{
    if (json_kind_of(entries) != JSON_OBJECT)
        return 0;
    JSON_EACH(entry, entries)
    {
        if (load_entry(group, entry, error))
            return -1;
    }
    return 0;
}

int extras_load(model_object *group, error_report *error)
{
    group_state *state = group->group;
    if (state->has_extras)
        return 0;
    if (!state->extras && children_read_extras(group, &state->extras, error))
        return object_blame(group, "read the links of", error);

    const json *attributes = json_get(state->extras, "attributes");
    uint64_t number = 0;
    if (json_to_uint64(json_get(attributes, "version"), &number) && number != HINTS_VERSION) {
        group->is_newer = true;
        attributes = NULL;
    }
    if (json_to_uint64(json_get(attributes, "link_count"), &number) && number >= 1 &&
        number <= INT32_MAX)
        group->link_count = (unsigned)number;
    if (load_entries(group, json_get(attributes, "links"), error) ||
        load_entries(group, json_get(hints_of(group->document), "placeholders"), error))
        return object_blame(group, "read the links of", error);
    state->has_extras = true;
    return 0;
}
