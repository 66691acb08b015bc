/* Removing and copying a store's keys, in an order that never shows a part of it as the whole. */
#include "destination/internal.h"
#include "storage/kv/claim.h"
#include "storage/model/format/contents.h"
#include "storage/model/format/name.h"

#include <stdlib.h>

enum {
    KEYS_AT_ONCE = 1024,
    BYTES_AT_ONCE = 64 << 20
};

/* The first only copies the others. The last hides them. */
static const char *const ROOT_KEYS[] = {".zmetadata", ".zgroup", ".zarray", "zarr.json"};

bool keys_include(const kv_listing *listing, const char *key)
{
    for (size_t i = 0; i < listing->count; i++)
        if (!listing->entries[i].is_prefix && strcmp(listing->entries[i].name, key) == 0)
            return true;
    return false;
}

bool keys_include_root(const kv_listing *listing)
{
    for (size_t i = 1; i < COUNT_OF(ROOT_KEYS); i++)
        if (keys_include(listing, ROOT_KEYS[i]))
            return true;
    return false;
}

int keys_delete_one(kv_store *store, const char *key, error_report *error)
{
    return kv_delete_keys(store, &key, 1, error);
}

int keys_delete_root(kv_store *store, const kv_listing *listing, error_report *error)
{
    for (size_t i = 0; i < COUNT_OF(ROOT_KEYS); i++)
        if (keys_include(listing, ROOT_KEYS[i]) && keys_delete_one(store, ROOT_KEYS[i], error) < 0)
            return -1;
    return 0;
}

static bool is_document(const char *key)
{
    return name_is_metadata(kv_last_name(key));
}

/* With no `goes`, all go. */
static int delete_where(kv_store *store, const kv_listing *listing,
                        bool (*goes)(const struct kv_entry *entry, const void *context),
                        const void *context, error_report *error)
{
    size_t count = 0;
    const char **keys = (const char **)calloc(listing->count + 1, sizeof *keys);
    if (!keys)
        return error_no_memory(error);
    for (size_t i = 0; i < listing->count; i++)
        if (!goes || goes(&listing->entries[i], context))
            keys[count++] = listing->entries[i].name;
    int status = kv_delete_keys(store, keys, count, error);
    free((void *)keys);
    return status;
}

typedef struct clearing {
    int format;
    bool keeps_chunks;
    bool takes_others;
} clearing;

static bool is_inner_document(const struct kv_entry *entry, const void *context)
{
    (void)context;
    return is_document(entry->name) && !zarr_is_root_key(entry->name);
}

/* A power cut may leave a chunk's file empty. */
static bool is_unwanted(const struct kv_entry *entry, const void *context)
{
    const clearing *work = context;
    if (is_document(entry->name))
        return false;
    if (contents_ends_as_chunk(entry->name, work->format))
        return !work->keeps_chunks || entry->size == 0;
    return work->takes_others || name_is_stray(kv_last_name(entry->name));
}

int keys_clear(kv_store *store, int format, bool keeps_chunks, error_report *error)
{
    /* Into one file, a user's keys are copied from the old destination. */
    const clearing work = {format, keeps_chunks, kv_descriptor(store) != NULL};
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    kv_listing temporary = {0};
    int status = -1;
    if (kv_run_all(store, &list, 1, error) < 0 ||
        keys_delete_root(store, &list.listing, error) < 0 ||
        delete_where(store, &list.listing, is_inner_document, NULL, error) < 0 ||
        delete_where(store, &list.listing, is_unwanted, &work, error) < 0)
        goto done;
    /* In a bucket these are dead writers' leases, which the next write removes anyway. */
    if (!kv_capabilities_of(store).has_latency && kv_list_leftovers(store, &temporary, error) < 0)
        goto done;
    status = delete_where(store, &temporary, NULL, NULL, error);
done:
    kv_listing_free(&temporary);
    kv_request_free(&list);
    return status;
}

typedef struct key_copy {
    kv_store *from;
    kv_store *to;
    bool server_refuses;
} key_copy;

static int copy_through_memory(const key_copy *copy, const char *const *keys, size_t count,
                               error_report *error)
{
    kv_request *gets = calloc(2 * count, sizeof *gets);
    byte_view *contents = calloc(count, sizeof *contents);
    int status = -1;
    if (!gets || !contents) {
        (void)error_no_memory(error);
        goto done;
    }
    for (size_t i = 0; i < count; i++)
        gets[i] = (kv_request){.operation = KV_GET, .key = keys[i]};
    if (kv_run_all(copy->from, gets, count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++) {
        if (gets[i].status != KV_OK) {
            error_format(error, ERROR_IO, "%s of %s is gone", keys[i], kv_location(copy->from));
            goto done;
        }
        contents[i] = buffer_view(&gets[i].body);
        gets[count + i] = (kv_request){KV_PUT, keys[i], .parts = &contents[i], .part_count = 1};
    }
    status = kv_run_all(copy->to, gets + count, count, error);
done:
    for (size_t i = 0; gets && i < count; i++)
        kv_request_free(&gets[i]);
    free(gets);
    free(contents);
    return status;
}

/* Not every server copies, and none copies the largest objects. */
static int copy_batch(key_copy *copy, const char *const *keys, size_t count, error_report *error)
{
    if (kv_confirm_claims(copy->to, error) < 0)
        return -1;
    copy->server_refuses =
        copy->server_refuses || kv_copy_keys(copy->from, copy->to, keys, count, error) < 0;
    return copy->server_refuses ? copy_through_memory(copy, keys, count, error) : 0;
}

/* Keys are copied from the highest rank down: chunks, attributes, and then nodes by depth. */
static size_t rank_of(const char *key)
{
    size_t depth = 0;
    for (const char *slash = key; (slash = strchr(slash, '/')); slash++)
        depth++;
    if (!is_document(key))
        return SIZE_MAX;
    return strcmp(kv_last_name(key), ".zattrs") == 0 ? SIZE_MAX - 1 : depth;
}

static int compare_ranks(const void *left, const void *right)
{
    const char *a = ((const struct kv_entry *)left)->name;
    const char *b = ((const struct kv_entry *)right)->name;
    size_t first = rank_of(a), second = rank_of(b);
    return first == second ? strcmp(a, b) : first > second ? -1 : 1;
}

static const char *last_root_key(int format)
{
    return format == 2 ? ".zgroup" : "zarr.json";
}

static bool is_among(const char *key, unsigned kinds)
{
    return (kinds & (is_document(key) ? KEYS_DOCUMENTS : KEYS_CHUNKS)) &&
           strcmp(key, RECORD_NAME) != 0 && strcmp(key, last_root_key(2)) != 0 &&
           strcmp(key, last_root_key(3)) != 0;
}

int keys_copy(kv_store *from, kv_store *to, unsigned kinds, error_report *error)
{
    key_copy copy = {from, to, false};
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    int status = kv_run_all(from, &list, 1, error);
    const struct kv_entry *entry = list.listing.entries, *end = entry;
    if (list.listing.count > 0) {
        qsort(list.listing.entries, list.listing.count, sizeof *entry, compare_ranks);
        end += list.listing.count;
    }
    while (status == 0 && entry != end) {
        const char *keys[KEYS_AT_ONCE];
        size_t count = 0, rank = rank_of(entry->name);
        for (uint64_t bytes = 0; entry != end && count < KEYS_AT_ONCE &&
                                 rank_of(entry->name) == rank && bytes < BYTES_AT_ONCE;
             bytes += entry++->size)
            if (is_among(entry->name, kinds))
                keys[count++] = entry->name;
        status = count > 0 ? copy_batch(&copy, keys, count, error) : 0;
    }
    kv_request_free(&list);
    return status;
}

int keys_copy_root(kv_store *from, kv_store *to, int format, error_report *error)
{
    const char *key = last_root_key(format);
    return copy_batch(&(key_copy){from, to, true}, &key, 1, error);
}
