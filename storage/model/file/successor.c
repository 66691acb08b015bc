/* Keeping a user's files when a finished store takes the place of the one that holds them. */
#include "storage/kv/resolver/resolver.h"
#include "storage/model/file/file.h"
#include "storage/model/file/root.h"

#include <stdlib.h>
#include <string.h>

static int copy_key(kv_store *from, kv_store *to, const char *key, error_report *error)
{
    byte_view content;
    kv_request get = {.operation = KV_GET, .key = key};
    kv_request put = {KV_PUT, key, .parts = &content, .part_count = 1};
    int status = kv_run_all(from, &get, 1, error);
    content = buffer_view(&get.body);
    if (status == 0)
        status = kv_run_all(to, &put, 1, error);
    kv_request_free(&get);
    return status;
}

/* Whether one name is the other, or a directory on the way to it. */
static bool collide(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || resolver_contains(a, b) || resolver_contains(b, a);
}

/* Only keys that begin with the same name can collide, and the listing is sorted. */
static bool is_in_the_way(const char *key, const kv_listing *keys)
{
    size_t length = strcspn(key, "/"), low = 0;
    for (size_t high = keys->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strncmp(keys->entries[middle].name, key, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < keys->count && strncmp(keys->entries[low].name, key, length) == 0; low++)
        if (collide(key, keys->entries[low].name))
            return true;
    return false;
}

/* A key that the successor would take for a chunk would change its values. */
static int spare_in(const store_contents *old, kv_store *successor, error_report *error)
{
    store_contents new;
    int status = root_read_contents(successor, &new, error);
    for (size_t i = 0; i < old->keys.count && status == 0; i++) {
        const struct kv_entry *entry = &old->keys.entries[i];
        key_kind kind;
        if (old->kinds[i] != KEY_OTHER)
            continue;
        if (contents_kind_of(&new, entry, &kind, error) < 0)
            status = -1;
        else if (kind != KEY_OTHER || is_in_the_way(entry->name, &new.keys))
            status = error_set(error, ERROR_EXISTS,
                               "%s is in the way, and is not part of the store", entry->name);
        else if (kv_descriptor(successor))
            status = copy_key(old->store, successor, entry->name, error);
    }
    contents_free(&new);
    return status;
}

static int spare(const store_contents *old, const char *name, const kv_settings *settings,
                 error_report *error)
{
    resolved_name successor;
    kv_store *store;
    if (resolver_inspect(name, &successor, error) < 0)
        return -1;
    free(successor.target);
    if (successor.kind != RESOLVED_STORE ||
        successor.is_file != (kv_descriptor(old->store) != NULL))
        return error_set(error, ERROR_EXISTS,
                         "it holds %s, which is not part of the store and would be lost",
                         old->other);
    if (resolver_open(name, successor.is_file ? KV_WRITE : KV_READ, settings, &store, error) < 0)
        return -1;
    int status = spare_in(old, store, error);
    return kv_close(store, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

int model_file_spare_others(const char *name, const char *successor, const model_options *options,
                            error_report *error)
{
    kv_settings settings = options_store_settings(options);
    store_contents old = {0};
    kv_store *store = NULL;
    int status = 0;
    settings.locking = KV_LOCK_NEVER;
    /* What is no store, or too damaged to list, is an ordinary file or is refused by the delete. */
    if (resolver_open(name, KV_READ, &settings, &store, error) < 0 ||
        root_read_contents(store, &old, error) < 0)
        status = error->kind == ERROR_IO || error->kind == ERROR_NO_MEMORY ? -1 : 0;
    else if (old.other)
        status = spare(&old, successor, &settings, error);
    contents_free(&old);
    (void)kv_close(store, ERROR_IGNORED); /* nothing was written */
    return status < 0 ? resolver_explain("replace", name, error) : 0;
}
