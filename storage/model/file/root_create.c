/* Making a store, and removing the keys of one. */
#include "storage/kv/claim.h"
#include "storage/model/edit/edit.h"
#include "storage/model/file/root.h"
#include "storage/model/format/contents.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"
#include "storage/zarr/root.h"

#include <errno.h>

/* In the root's hints while keys of a truncated store remain, which makes truncation one step. That
 * root is always of Zarr 3, where it is one key, and hides a root of Zarr 2. */
static const char CLEARING[] = "clearing";
/* Beside it, where the new store is to be of Zarr 2. */
static const char NEXT_FORMAT[] = "next_format";
/* Beside it too, so that the next writer can tell which chunks are left. */
static const char NODES[] = "nodes";
/* The claim of a writer that is truncating. It has no keys. */
static const char CLEARING_CLAIM[] = ORPHAN_PREFIX "clearing/";

/* The root's document in this format. NULL when out of memory. */
static json *root_document(const model_file *file, int format)
{
    return json_with(zarr_group_document(format), "attributes",
                     json_copy(json_get(file->root->document, "attributes")));
}

static int mark_clearing(json *document, int next_format, const store_contents *old,
                         error_report *error)
{
    json *hints = hints_begin(document, error);
    if (!hints || json_set(hints, CLEARING, json_new_boolean(true), error) < 0)
        return -1;
    if (json_printed_size(old->nodes) <= MAX_DOCUMENT_SIZE / 2 &&
        json_set(hints, NODES, contents_to_hint(old), error) < 0)
        return -1;
    return next_format == 2 ? json_set(hints, NEXT_FORMAT, json_new_int64(2), error) : 0;
}

/* `clearing` is NULL, or what is about to be deleted. */
static int put_root(model_file *file, const store_contents *clearing, kv_condition condition,
                    error_report *error)
{
    int status = -1, format = clearing ? 3 : file->format;
    group_consolidation *state = &file->root->group->consolidation;
    if (format == 2 && file->options.consolidated &&
        json_set(hints_of(file->root->document), KEEPS_CONSOLIDATED, json_new_boolean(true),
                 error) < 0)
        return -1;
    json *document = root_document(file, format);
    if (!document)
        return error_no_memory(error);
    if (document_edit_hints(file->root, document, false, error) < 0 ||
        (clearing && mark_clearing(document, file->format, clearing, error) < 0))
        goto done;
    if (!clearing && file->options.consolidated && consolidation_start(file, document, error) < 0)
        goto done;
    status = zarr_root_write(file->store, format, document, condition, clearing != NULL,
                             &state->latest, error);
    state->version.stored = zarr_version_hash(&state->latest.version);
    file->root->group->checked_version = state->version.stored;
done:
    json_free(document);
    return status;
}

/* A full disk has no room for the new root. The old one is then deleted first, so that no reader
 * opens what is left of the store, and the new one is put in the room that this makes, if any. */
static int hide_contents(model_file *file, const store_contents *old, error_report *error)
{
    size_t count = 0;
    if (put_root(file, old, KV_ALWAYS, error) == 0)
        return 0;
    while (zarr_metadata_names[count])
        count++;
    if (!kv_lacks_space(error) ||
        kv_delete_keys(file->store, zarr_metadata_names, count, error) < 0)
        return -1;
    return put_root(file, old, KV_ALWAYS, error) < 0 && !kv_lacks_space(error) ? -1 : 0;
}

int root_read_contents(kv_store *store, store_contents *contents, error_report *error)
{
    *contents = (store_contents){.store = store};
    return contents_read_root(contents, error) < 0 ? -1 : contents_read(contents, "", error);
}

/* Invariant 5. */
static int replace_store(model_file *file, const store_contents *old, error_report *error)
{
    if (hide_contents(file, old, error) < 0 || contents_delete(old, error) < 0)
        return -1;
    /* A new name may meet a user's file. */
    if (old->other && !file->communicator)
        file->root->group->is_listed = false;
    if (put_root(file, NULL, KV_ALWAYS, error) < 0)
        return -1;
    return file->format == 2 ? zarr_node_delete(file->store, 3, "", error) : 0;
}

/* An archive that was opened to be replaced is ours, even with no root. */
static int read_replaced(const model_file *file, store_contents *old, error_report *error)
{
    kv_store *store = file->store;
    if (root_read_contents(store, old, error) == 0)
        return 0;
    if (!kv_descriptor(store) || old->prefix ||
        (error->kind != ERROR_NOT_FOUND && error->kind != ERROR_CORRUPT))
        return -1;
    old->format = 3;
    return contents_add_node(old, "", file->root->document, error) < 0
               ? -1
               : contents_read(old, "", error);
}

/* Keeps others from finishing this truncation. A full disk must not prevent it. */
static int claim_clearing(kv_store *store, error_report *error)
{
    kv_claim claim = {.prefix = CLEARING_CLAIM};
    return kv_claim_all(store, &claim, 1, error) < 0 && !kv_lacks_space(error) ? -1 : 0;
}

static int truncate_store(model_file *file, error_report *error)
{
    store_contents old = {0};
    int status = -1;
    if (claim_clearing(file->store, error) < 0)
        return -1;
    if (read_replaced(file, &old, error) < 0) {
        if (error->kind == ERROR_NOT_FOUND)
            error->kind = ERROR_EXISTS;
        goto done;
    }
    status = replace_store(file, &old, error);
done:
    contents_free(&old);
    kv_unclaim(file->store, CLEARING_CLAIM);
    return status;
}

/* Invariant 9: fails for a directory or prefix that holds something other than a store. */
static int inspect_top(kv_store *store, bool *may_be_store, error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = ""};
    const char *other = NULL;
    int status = kv_run_all(store, &list, 1, error);
    *may_be_store = false;
    for (size_t i = 0; i < list.listing.count; i++) {
        const struct kv_entry *entry = &list.listing.entries[i];
        *may_be_store |=
            kv_descriptor(store) || (!entry->is_prefix && zarr_is_root_key(entry->name));
        if (!name_is_stray(entry->name))
            other = entry->name;
    }
    if (list.status == KV_OK && other && !*may_be_store)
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
    return is_store ? truncate_store(file, error)
                    : put_root(file, NULL, truncate ? KV_ALWAYS : KV_IF_ABSENT, error);
}

static int delete_leftovers(kv_store *store, error_report *error)
{
    kv_listing files;
    int status = kv_list_leftovers(store, &files, error);
    for (size_t i = 0; i < files.count && status == 0; i++)
        status = kv_delete_keys(store, (const char *const[]){files.entries[i].name}, 1, error);
    kv_listing_free(&files);
    return status;
}

/* The leases go last, since this writer's own is among them. */
static int delete_rest(const store_contents *contents, error_report *error)
{
    kv_store *store = contents->store;
    if (!contents->other)
        return kv_delete_prefix(store, "", error);
    if (delete_leftovers(store, error) < 0 ||
        kv_delete_keys(store, (const char *const[]){"zarr.json"}, 1, error) < 0)
        return -1;
    return kv_delete_prefix(store, LEASE_FOLDER "/", error);
}

int root_delete(model_file *file, const store_contents *contents, error_report *error)
{
    int status = -1;
    if (claim_clearing(file->store, error) < 0 || new_root(file, NULL, error) < 0 ||
        hide_contents(file, contents, error) < 0 || contents_delete(contents, error) < 0)
        goto done;
    status = delete_rest(contents, error);
done:
    kv_unclaim(file->store, CLEARING_CLAIM);
    return status;
}

bool root_is_truncated(const model_file *file)
{
    return json_is_true(json_get(hints_of(file->root->document), CLEARING));
}

/* Only if its writer has died, and no other has finished it since the root was read. */
static int finish_truncation(model_file *file, error_report *error)
{
    store_contents old = {0};
    zarr_root root = {0};
    kv_claim claim = {CLEARING_CLAIM, .is_exclusive = true};
    int status = -1;
    if (kv_claim_all(file->store, &claim, 1, error) < 0 ||
        zarr_root_read(file->store, ZARR_ROOT_ALONE, &root, error) < 0)
        goto done;
    if (!claim.is_granted || !json_is_true(json_get(hints_of(root.node.document), CLEARING)))
        error_format_system(error, EAGAIN, "another program is replacing it");
    else if (root_read_contents(file->store, &old, error) == 0)
        status = replace_store(file, &old, error);
done:
    zarr_root_clear(&root);
    contents_free(&old);
    kv_unclaim(file->store, CLEARING_CLAIM);
    return status;
}

int root_finish_truncation(model_file *file, error_report *error)
{
    json *hints = hints_of(file->root->document);
    bool becomes_2 = file->writable && json_get(hints, NEXT_FORMAT);
    hints_remove(hints, CLEARING);
    hints_remove(hints, NEXT_FORMAT);
    hints_remove(hints, NODES);
    if (becomes_2) {
        json *document = root_document(file, file->format = 2);
        if (!document)
            return error_no_memory(error);
        document_saved(file->root, document);
    }
    group_set_loaded(file->root);
    return file->writable && file_writes_metadata(file) ? finish_truncation(file, error) : 0;
}
