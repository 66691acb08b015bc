/* Making a store, and removing all that one holds. */
#include "storage/model/file/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

/* In the root's hints while keys of a truncated store remain, which makes truncation one step. */
static const char CLEARING[] = "clearing";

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
        if (!name_is_stray(entry->name))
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

int root_missing(error_report *error)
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
        return root_missing(error);
    if (new_root(file, NULL, error) || put_root(file, true, KV_ALWAYS, error) ||
        delete_contents(file->store, error))
        return -1;
    return kv_delete_prefix(file->store, "", error);
}

bool root_is_truncated(const model_file *file)
{
    return json_is_true(json_get(hints_of(file->root->document), CLEARING));
}

int root_finish_truncation(model_file *file, error_report *error)
{
    group_state *state = file->root->group;
    hints_remove(hints_of(file->root->document), CLEARING);
    state->is_listed = state->has_extras = state->is_loaded = true;
    return file->writable && !team_follows(file) ? replace_store(file, error) : 0;
}
