/* Making a store, and removing all that one holds. */
#include "storage/model/edit/edit.h"
#include "storage/model/file/root.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"
#include "storage/zarr/root.h"

#include <stdlib.h>
#include <string.h>

/* In the root's hints while keys of a truncated store remain, which makes truncation one step. That
 * root is always of Zarr 3, where it is one key, and hides a root of Zarr 2. */
static const char CLEARING[] = "clearing";
/* Beside it, where the new store is to be of Zarr 2. */
static const char NEXT_FORMAT[] = "next_format";

/* The root's document in this format. NULL when out of memory. */
static json *root_document(const model_file *file, int format)
{
    return json_with(zarr_group_document(format), "attributes",
                     json_copy(json_get(file->root->document, "attributes")));
}

static int mark_clearing(json *document, int next_format, error_report *error)
{
    json *hints = hints_begin(document, error);
    if (!hints || json_set(hints, CLEARING, json_new_boolean(true), error) < 0)
        return -1;
    return next_format == 2 ? json_set(hints, NEXT_FORMAT, json_new_int64(2), error) : 0;
}

static int put_root(model_file *file, bool clearing, kv_condition condition, error_report *error)
{
    int status = -1, format = clearing ? 3 : file->format;
    consolidated_version *version = &file->root->group->consolidation.version;
    if (format == 2 && file->options.consolidated &&
        json_set(hints_of(file->root->document), KEEPS_CONSOLIDATED, json_new_boolean(true),
                 error) < 0)
        return -1;
    json *document = root_document(file, format);
    if (!document)
        return error_no_memory(error);
    if (document_edit_hints(file->root, document, false, error) < 0 ||
        (clearing && mark_clearing(document, file->format, error) < 0))
        goto done;
    *version = (consolidated_version){.state = CONSOLIDATED_ABSENT};
    status = zarr_root_write(file->store, format, document, condition,
                             clearing || file->options.consolidated ? version : NULL, error);
done:
    json_free(document);
    return status;
}

static int delete_child(kv_store *store, const char *name, error_report *error)
{
    char *prefix = text_format(error, "%s/", name);
    int status = prefix ? kv_delete_prefix(store, prefix, error) : -1;
    free(prefix);
    return status;
}

/* Of the listed keys but the root's zarr.json: the documents, or all the others. */
static int delete_part(kv_store *store, const kv_listing *listing, bool documents,
                       error_report *error)
{
    size_t count = 0;
    const char **keys = (const char **)calloc(listing->count + 1, sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    for (size_t i = 0; i < listing->count; i++) {
        const char *key = listing->entries[i].name, *slash = strrchr(key, '/');
        if (!listing->entries[i].is_prefix && strcmp(key, "zarr.json") != 0 &&
            name_is_metadata(slash ? slash + 1 : key) == documents)
            keys[count++] = key;
    }
    int status = kv_delete_keys(store, keys, count, error);
    free((void *)keys);
    return status;
}

/* All but zarr.json. A directory tree goes a branch at a time. Elsewhere each request has a cost of
 * its own, so all keys are listed at once, to go in batches. Documents go first, so that a reader
 * who lists the store finds no array that lacks its chunks. */
static int delete_contents(const model_file *file, error_report *error)
{
    int status = -1;
    kv_request list = {.operation = file->capabilities.keys_block_prefixes ? KV_LIST : KV_LIST_ALL,
                       .key = ""};
    if (kv_run_all(file->store, &list, 1, error) < 0 ||
        delete_part(file->store, &list.listing, true, error) < 0)
        goto done;
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        if (entry->is_prefix && delete_child(file->store, entry->name, error) < 0)
            goto done;
    }
    status = delete_part(file->store, &list.listing, false, error);
done:
    kv_request_free(&list);
    return status;
}

/* A full disk has no room for the new root. The old one is then deleted first, so that no reader
 * opens what is left of the store, and the new one is put in the room that this makes, if any. */
static int hide_contents(model_file *file, error_report *error)
{
    size_t count = 0;
    if (put_root(file, true, KV_ALWAYS, error) == 0)
        return 0;
    while (zarr_metadata_names[count])
        count++;
    if (!kv_lacks_space(error) ||
        kv_delete_keys(file->store, zarr_metadata_names, count, error) < 0)
        return -1;
    return put_root(file, true, KV_ALWAYS, error) < 0 && !kv_lacks_space(error) ? -1 : 0;
}

/* Invariant 5. */
static int replace_store(model_file *file, error_report *error)
{
    if (hide_contents(file, error) < 0 || delete_contents(file, error) < 0 ||
        put_root(file, false, KV_ALWAYS, error) < 0)
        return -1;
    return file->format == 2 ? zarr_node_delete(file->store, 3, "", error) : 0;
}

/* Invariant 9: fails for a directory or prefix that holds something other than a store. */
static int inspect_top(kv_store *store, bool *is_store, error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = ""};
    const char *other = NULL;
    int status = kv_run_all(store, &list, 1, error);
    *is_store = false;
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        *is_store |= !entry->is_prefix && zarr_is_root_key(entry->name);
        if (!name_is_stray(entry->name))
            other = entry->name;
    }
    if (list.status == KV_OK && other && !*is_store)
        status = error_set(error, ERROR_EXISTS,
                           "it is not a Zarr store, and is not empty: it holds \"%s\"", other);
    kv_request_free(&list);
    return status;
}

static int new_root(model_file *file, const model_properties *properties, error_report *error)
{
    file->format = file->options.format;
    if (!(file->root = group_build(file, token_from_name(NULL, ""), properties, error)) ||
        root_stamp(file, error) < 0)
        return -1;
    file->root->link_count = 1;
    /* Marking sets the time of change, where that is tracked. */
    object_mark(file->root, CHANGED_NODE);
    document_saved(file->root, file->root->document);
    return 0;
}

int root_create(model_file *file, bool truncate, const model_properties *properties,
                error_report *error)
{
    bool is_store = false;
    if (new_root(file, properties, error) < 0)
        return -1;
    if (!file_writes_metadata(file))
        return 0;
    if (inspect_top(file->store, &is_store, error) < 0)
        return -1;
    if (is_store && !truncate)
        return error_set(error, ERROR_EXISTS, "it exists already");
    return is_store ? replace_store(file, error)
                    : put_root(file, false, truncate ? KV_ALWAYS : KV_IF_ABSENT, error);
}

int root_delete(model_file *file, error_report *error)
{
    if (new_root(file, NULL, error) < 0 || hide_contents(file, error) < 0 ||
        delete_contents(file, error) < 0)
        return -1;
    return kv_delete_prefix(file->store, "", error);
}

bool root_is_truncated(const model_file *file)
{
    return json_is_true(json_get(hints_of(file->root->document), CLEARING));
}

int root_finish_truncation(model_file *file, error_report *error)
{
    json *hints = hints_of(file->root->document);
    bool becomes_2 = file->writable && json_get(hints, NEXT_FORMAT);
    hints_remove(hints, CLEARING);
    hints_remove(hints, NEXT_FORMAT);
    if (becomes_2) {
        json *document = root_document(file, file->format = 2);
        if (!document)
            return error_no_memory(error);
        document_saved(file->root, document);
    }
    group_set_loaded(file->root);
    return file->writable && file_writes_metadata(file) ? replace_store(file, error) : 0;
}
