/* The top of a store: finding it, making it, and removing all below it. */
#include "storage/model/hierarchy.h"
#include "storage/model/hints.h"

#include <stdlib.h>
#include <string.h>

/* In the root's hints while keys of a truncated store remain, which makes truncation one step. */
static const char CLEARING[] = "clearing";
static const char ARRAY_NAME[] = "data";

int root_exists(kv_store *store, bool *exists, error_report *error)
{
    kv_request requests[] = {{.operation = KV_STAT, .key = "zarr.json"},
                             {.operation = KV_STAT, .key = ".zgroup"},
                             {.operation = KV_STAT, .key = ".zarray"},
                             {.operation = KV_STAT, .key = ".zmetadata"}};
    int result = kv_run_all(store, requests, COUNT_OF(requests), error);
    *exists = false;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        *exists |= requests[i].status == KV_OK;
        kv_request_free(&requests[i]);
    }
    return result;
}

static int put_root(model_file *file, bool clearing, kv_condition condition, error_report *error)
{
    json *document = json_copy(file->root->document);
    byte_buffer text = {0};
    group_copy *copy = &file->root->group->copy;
    int result = document ? 0 : error_no_memory(error);
    if (result == 0 &&
        (document_edit_hints(file->root, document, false, error) ||
         (clearing && (!hints_begin(document, error) ||
                       json_set(hints_of(document), CLEARING, json_new_boolean(true), error))) ||
         ((clearing || file->options.consolidated) &&
          consolidated_start(document, &copy->version, error)) ||
         json_print(document, &text, error)))
        result = -1;

    byte_view part = buffer_view(&text);
    kv_request request = {.operation = KV_PUT,
                          .key = "zarr.json",
                          .condition = condition,
                          .parts = &part,
                          .part_count = 1};
    if (result == 0)
        result = kv_run_all(file->store, &request, 1, error);
    if (request.status == KV_CONFLICT)
        result = error_set(error, ERROR_EXISTS, "it exists already");
    kv_request_free(&request);
    buffer_free(&text);
    json_free(document);
    return result;
}

/* All but zarr.json. A remote store is listed whole, so that its keys go in batches. */
static int delete_contents(kv_store *store, error_report *error)
{
    kv_request list = {.operation = kv_is_remote(store) ? KV_LIST_ALL : KV_LIST, .key = ""};
    int result = kv_run_all(store, &list, 1, error);
    const char **keys = (const char **)calloc(list.listing.count + 1, sizeof *keys);
    size_t count = 0;
    if (result == 0 && !keys)
        result = error_no_memory(error);
    for (size_t i = 0; i < list.listing.count && result == 0; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        char *prefix = entry->is_prefix ? text_format(error, "%s/", entry->name) : NULL;
        if (entry->is_prefix)
            result = prefix ? kv_delete_prefix(store, prefix, error) : -1;
        else if (strcmp(entry->name, "zarr.json") != 0)
            keys[count++] = entry->name;
        free(prefix);
    }
    if (result == 0)
        result = kv_delete_keys(store, keys, count, error);
    free((void *)keys);
    kv_request_free(&list);
    return result;
}

/* Invariant 5. */
static int replace_store(model_file *file, error_report *error)
{
    if (put_root(file, true, KV_ALWAYS, error) || delete_contents(file->store, error))
        return -1;
    return put_root(file, false, KV_ALWAYS, error);
}

static bool is_stray(const char *name)
{
    return strcmp(name, ".DS_Store") == 0 || strcmp(name, "Thumbs.db") == 0 ||
           strcmp(name, "desktop.ini") == 0;
}

/* Invariant 9. */
static int inspect_top(kv_store *store, bool *is_store, error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = ""};
    const char *other = NULL;
    int result = kv_run_all(store, &list, 1, error);
    *is_store = false;
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        for (const char *const *name = zarr_metadata_names; *name; name++)
            *is_store |= !entry->is_prefix && strcmp(entry->name, *name) == 0 &&
                         strcmp(*name, ".zattrs") != 0;
        if (!is_stray(entry->name))
            other = entry->name;
    }
    if (result == 0 && other && !*is_store)
        result = error_set(error, ERROR_EXISTS,
                           "it is not a Zarr store, and is not empty: it holds \"%s\"", other);
    kv_request_free(&list);
    return result;
}

static int new_root(model_file *file, const model_properties *properties, error_report *error)
{
    file->format = 3;
    file->root = object_create(file, OBJECT_GROUP, token_from_name(NULL, ""),
                               zarr_group_document(3), properties, error);
    if (!file->root)
        return -1;
    file->root->users = 0;
    file->root->link_count = 1;
    file->root->is_stored = true;
    /* Only so that its time is set. */
    object_mark(file->root, CHANGED_NODE);
    object_unmark(file->root, CHANGED_NODE);
    return 0;
}

int root_create(model_file *file, bool truncate, const model_properties *properties,
                error_report *error)
{
    bool is_store = false;
    if (new_root(file, properties, error))
        return -1;
    if (team_follows(file))
        return 0;
    if (inspect_top(file->store, &is_store, error))
        return -1;
    if (is_store && !truncate)
        return error_set(error, ERROR_EXISTS, "it exists already");
    return is_store ? replace_store(file, error)
                    : put_root(file, false, truncate ? KV_ALWAYS : KV_IF_ABSENT, error);
}

static int no_store(error_report *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "it is not a Zarr store: it has no zarr.json, .zgroup or .zarray");
}

int root_delete(model_file *file, error_report *error)
{
    bool exists = false;
    if (root_exists(file->store, &exists, error))
        return -1;
    if (!exists)
        return no_store(error);
    if (new_root(file, NULL, error) || put_root(file, true, KV_ALWAYS, error) ||
        delete_contents(file->store, error))
        return -1;
    return kv_delete_prefix(file->store, "", error);
}

/* Gives `entries` where consolidated metadata is to be read in place of the nodes. */
static int read_top(model_file *file, zarr_node *node, group_copy *copy, json **entries,
                    error_report *error)
{
    bool use_copy = file->options.consolidated && kv_is_remote(file->store);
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
    node->document = json_detach(*entries, "");
    if (!node->document && zarr_nodes_read(file->store, 2, node, 1, error))
        return -1;
    return node->document || node->damage ? 0 : no_store(error);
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

static int finish_truncation(model_file *file, error_report *error)
{
    group_state *state = file->root->group;
    hints_remove(hints_of(file->root->document), CLEARING);
    state->is_listed = state->has_extras = state->is_loaded = true;
    return file->writable && !team_follows(file) ? replace_store(file, error) : 0;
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
        /* A local reader never sees that the copy is stale, so a writer's first flush renews it. */
        copy.needs_rebuild = !kv_is_remote(file->store) && file->options.consolidated;
        file->root->group->copy = copy;
        if (json_is_true(json_get(hints_of(file->root->document), CLEARING))) {
            result = finish_truncation(file, error);
        } else if (entries) {
            result = children_index(file, entries, error);
            entries = NULL;
        }
    }
    json_free(entries);
    return result;
}
