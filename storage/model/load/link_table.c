/* Reading the links that are no Zarr node. save/link_table.h says where they are kept. */
#include "common/encoding.h"
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"

#include <stdlib.h>
#include <string.h>

static int append_text(byte_buffer *value, const json *member, error_report *error)
{
    char *text = NULL;
    if (hints_read_text(json_text(member) ? json_text(member) : "", &text, error) < 0)
        return -1;
    int status = buffer_append(value, text, strlen(text) + 1, error);
    free(text);
    return status;
}

static int read_value(const json *entry, group_link *link, error_report *error)
{
    int64_t link_class = 0;
    if (json_get(entry, "hard"))
        return hints_read_target(json_get(entry, "hard"), &link->target, error);
    link->link_class = json_get(entry, "soft") ? LINK_SOFT : LINK_EXTERNAL;
    if (link->link_class == LINK_SOFT)
        return append_text(&link->value, json_get(entry, "soft"), error);
    if (json_get(entry, "file")) {
        if (buffer_append(&link->value, "", 1, error) < 0 ||
            append_text(&link->value, json_get(entry, "file"), error) < 0)
            return -1;
        return append_text(&link->value, json_get(entry, "path"), error);
    }
    if (!json_to_int64(json_get(entry, "class"), &link_class) || link_class < LINK_EXTERNAL ||
        link_class > 255 || !json_text(json_get(entry, "value")))
        return error_set(error, ERROR_CORRUPT, "it is of no known kind");
    link->link_class = (int)link_class;
    return base64_decode(json_text(json_get(entry, "value")), &link->value, error);
}

static int add_embedded(model_object *group, const char *name, const json *entry,
                        error_report *error)
{
    zarr_node node = {.document = json_copy(entry)};
    if (!node.document)
        return error_no_memory(error);
    const model_object *object =
        object_load(group->file, group, name, FORM_EMBEDDED, LIFE_STORED, &node, error);
    zarr_node_clear(&node);
    return object ? 0 : -1;
}

static int add_entry(model_object *group, const char *name, const json *entry, error_report *error)
{
    if (json_get(entry, "attributes"))
        return add_embedded(group, name, entry, error);
    group_link *link = group_add_link(group, name, LINK_HARD, error);
    if (!link)
        return -1;
    link_load_hint(entry, link);
    if (read_value(entry, link, error) < 0) {
        group_remove_link(link);
        return -1;
    }
    return 0;
}

static int load_named(model_object *group, const char *name, const json *entry, error_report *error)
{
    group_link *taken = NULL;
    bool is_hidden = name[0] == '/' && json_get(entry, "attributes") && !zarr_is_array(entry);
    if (!*name || (!is_hidden && strchr(name, '/')))
        return 0;
    /* Invariant 1: a node of the same name wins. */
    if (children_find_link(group, name, &taken, error) < 0)
        return -1;
    if (!taken && add_entry(group, name, entry, error) < 0)
        return error_wrap(error, "its link \"%s\" is damaged", name);
    return 0;
}

static int load_entry(model_object *group, const json *entry, error_report *error)
{
    char *name = NULL;
    if (hints_read_text(json_key(entry), &name, error) < 0)
        return -1;
    int status = load_named(group, name, entry, error);
    free(name);
    return status;
}

static int load_entries(model_object *group, const json *entries, error_report *error)
{
    if (json_kind_of(entries) != JSON_OBJECT)
        return 0;
    JSON_EACH (entry, entries) {
        if (load_entry(group, entry, error) < 0)
            return -1;
    }
    return 0;
}

int link_table_load(model_object *group, error_report *error)
{
    group_state *state = group->group;
    if (state->has_link_table)
        return 0;
    if (!state->link_table && children_read_link_table(group, &state->link_table, error) < 0)
        return object_explain(group, "read the links of", error);

    const json *attributes = json_get(state->link_table, "attributes");
    uint64_t number = 0;
    if (json_to_uint64(json_get(attributes, "version"), &number) && number != HINTS_VERSION) {
        group->is_newer = true;
        attributes = NULL;
    }
    if (json_to_uint64(json_get(attributes, "link_count"), &number) && number >= 1 &&
        number <= INT32_MAX)
        group->link_count = (unsigned)number;
    if (load_entries(group, json_get(attributes, "links"), error) < 0 ||
        load_entries(group, json_get(hints_of(group->document), "placeholders"), error) < 0)
        return object_explain(group, "read the links of", error);
    state->has_link_table = true;
    return 0;
}
