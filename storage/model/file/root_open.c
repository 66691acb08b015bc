/* Reading the top of a store. */
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

static const char ARRAY_NAME[] = "data";

/* Gives `entries` where consolidated metadata is to be read, or checked. */
static int read_top(model_file *file, zarr_node *node, group_copy *copy, json **entries,
                    error_report *error)
{
    bool use_copy = file->options.consolidated &&
                    (kv_is_remote(file->store) || (file->writable && !file->options.team));
    file->format = 3;
    if (!(node->prefix = text_format(error, "%s", "")) ||
        zarr_nodes_read(file->store, 3, node, 1, error))
        return -1;
    if (node->document || node->damage) {
        json *taken = consolidated_take(node, &copy->version);
        if (use_copy)
            *entries = taken;
        else
            json_free(taken);
        copy->is_known = true;
        return 0;
    }

    file->format = 2;
    consolidated_copy stored = {file->store, 2, "", {0}};
    if (use_copy && consolidated_read(&stored, entries, error))
        return -1;
    *copy = (group_copy){.version = stored.version, .is_known = use_copy};
    if (kv_is_remote(file->store))
        node->document = json_detach(*entries, "");
    if (!node->document && zarr_nodes_read(file->store, 2, node, 1, error))
        return -1;
    return node->document || node->damage ? 0 : root_missing(error);
}

/* Owns `document`. */
static int load_single_array(model_file *file, json *document, error_report *error)
{
    model_object *root = object_new(file, OBJECT_GROUP, token_from_name(NULL, ""), error);
    if (!(file->root = root)) {
        json_free(document);
        return -1;
    }
    root->storage = STORED_NOWHERE;
    root->link_count = 1;
    root->is_stored = true;
    root->properties = properties_of_foreign_node();
    root->group->is_listed = root->group->has_extras = root->group->is_loaded = true;
    const model_object *array =
        object_load(file, root, ARRAY_NAME, STORED_AS_NODE, document, NULL, error);
    if (array && array->damage)
        return error_set(error, ERROR_CORRUPT, "%s", array->damage);
    return array ? 0 : -1;
}

static int load_top(model_file *file, zarr_node *node, error_report *error)
{
    json *document = node->document;
    if (node->damage)
        return error_set(error, ERROR_CORRUPT, "%s", node->damage);
    if (file->writable && hints_are_newer(document))
        return error_set(error, ERROR_READ_ONLY,
                         "a later version of vol-zarr wrote it, so it opens read-only");
    if (!zarr_is_array(document) && zarr_group_check(document, file->format, error))
        return -1;
    node->document = NULL;
    if (zarr_is_array(document))
        return load_single_array(file, document, error);
    file->root = object_load(file, NULL, "", STORED_AS_NODE, document, NULL, error);
    return file->root ? 0 : -1;
}

/* Gives `entries` too, unless the store has none and cannot be listed. */
static int read_all(model_file *file, zarr_node *node, group_copy *copy, json **entries,
                    error_report *error)
{
    if (read_top(file, node, copy, entries, error))
        return -1;
    if (node->damage)
        return error_set(error, ERROR_CORRUPT, "%s", node->damage);
    if (*entries || !kv_can_list(file->store) || zarr_is_array(node->document))
        return 0;
    return consolidated_scan(&(consolidated_copy){file->store, file->format, "", {0}}, entries,
                             error);
}

/* The leader reads the metadata, and sends it to the others. */
static int share_top(model_file *file, zarr_node *node, group_copy *copy, json **entries,
                     error_report *error)
{
    byte_buffer text = {0};
    int status = 0;
    if (!team_follows(file))
        status = read_all(file, node, copy, entries, error) ||
                 buffer_printf(&text, error, "{\"format\":%d,\"root\":", file->format) ||
                 json_print(node->document, &text, error) ||
                 (*entries && (buffer_printf(&text, error, ",\"entries\":") ||
                               json_print(*entries, &text, error))) ||
                 buffer_printf(&text, error, "}");
    status = team_share(file->options.team, status, &text, error);
    json *shared = NULL;
    int64_t format = 0;
    if (status == 0 && team_follows(file) &&
        (status = json_parse(buffer_view(&text), &shared, error)) == 0 &&
        json_to_int64(json_get(shared, "format"), &format)) {
        file->format = (int)format;
        node->document = json_detach(shared, "root");
        *entries = json_detach(shared, "entries");
    }
    json_free(shared);
    buffer_free(&text);
    return status;
}

/* Owns the entries. */
static int take_entries(model_file *file, json *entries, error_report *error)
{
    if (root_is_truncated(file)) {
        json_free(entries);
        return root_finish_truncation(file, error);
    }
    if (entries && (file->options.team || kv_is_remote(file->store)))
        return children_index(file, entries, error);
    if (entries)
        copies_expect(file, entries);
    return 0;
}

int root_open(model_file *file, error_report *error)
{
    zarr_node node = {0};
    group_copy copy = {0};
    json *entries = NULL;
    int result = (file->options.team ? share_top : read_top)(file, &node, &copy, &entries, error);
    if (result == 0)
        result = load_top(file, &node, error);
    zarr_node_clear(&node);
    if (result == 0 && file->root->storage == STORED_AS_NODE) {
        file->root->group->copy = copy;
        return take_entries(file, entries, error);
    }
    json_free(entries);
    return result;
}
