/* A store in this process's memory, under one lock. */
#include "common/map.h"
#include "storage/kv/backend.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its content never changes, so that a reader can hold one version. */
typedef struct memory_object {
    atomic_size_t holders;
    char *key;
    byte_buffer content;
    kv_version version;
} memory_object;

typedef struct memory_store {
    kv_store base;
    pthread_mutex_t lock; /* recursive */
    hash_map objects;
    uint64_t writes;
} memory_store;

static void release(memory_object *object)
{
    if (!object || atomic_fetch_sub(&object->holders, 1) > 1)
        return;
    buffer_free(&object->content);
    free(object->key);
    free(object);
}

static memory_object *find(memory_store *store, const char *key)
{
    return map_get(&store->objects, key, strlen(key));
}

static void erase(memory_store *store, const char *key)
{
    release(map_remove(&store->objects, key, strlen(key)));
}

static int insert(memory_store *store, kv_request *request, const byte_view *parts, size_t count)
{
    memory_object *previous = find(store, request->key);
    memory_object *object = calloc(1, sizeof *object);
    if (!object)
        return error_no_memory(&request->error);
    object->holders = 1;
    object->key = text_format(&request->error, "%s", request->key);
    int status = object->key ? buffer_reserve(&object->content, 0, &request->error) : -1;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = buffer_append(&object->content, parts[i].data, parts[i].size, &request->error);
    if (status < 0 ||
        map_put(&store->objects, object->key, strlen(object->key), object, &request->error) < 0) {
        release(object);
        return -1;
    }
    (void)snprintf(object->version.tag, sizeof object->version.tag, "%" PRIu64, ++store->writes);
    request->version = object->version;
    request->object_size = object->content.size;
    release(previous);
    return 0;
}

static kv_status put(memory_store *store, kv_request *request)
{
    const memory_object *current = find(store, request->key);
    if (request->condition == KV_IF_ABSENT && current)
        return KV_CONFLICT;
    if (request->condition == KV_IF_VERSION &&
        (!current || strcmp(current->version.tag, request->version.tag) != 0))
        return KV_CONFLICT;
    return insert(store, request, request->parts, request->part_count);
}

static kv_status update(memory_store *store, kv_request *request)
{
    request->version = (kv_version){0};
    kv_status found = kv_get_by_reader(&store->base, request);
    if (found == KV_FAILED)
        return KV_FAILED;
    byte_view current = buffer_view(&request->body);
    byte_buffer replacement = {0};
    kv_verdict verdict = request->change(request->context, found == KV_OK ? &current : NULL,
                                         &replacement, &request->error);
    kv_status status = verdict == KV_CHANGE_FAILED ? KV_FAILED : KV_OK;
    byte_view part = buffer_view(verdict == KV_CHANGE_EDITED ? &request->body : &replacement);
    if (verdict == KV_CHANGE_REPLACE || verdict == KV_CHANGE_EDITED)
        status = insert(store, request, &part, 1);
    else if (verdict == KV_CHANGE_DELETE)
        erase(store, request->key);
    buffer_free(&replacement);
    return status;
}

static int list(memory_store *store, const char *prefix, bool recursive, kv_listing *listing,
                error_report *error)
{
    size_t skipped = strlen(prefix), cursor = 0;
    for (const memory_object *object; (object = map_next(&store->objects, &cursor));) {
        if (strncmp(object->key, prefix, skipped) != 0)
            continue;
        const char *name = object->key + skipped;
        size_t length = strcspn(name, recursive ? "" : "/");
        if (kv_listing_add(listing, name, length, name[length] == '/',
                           recursive ? object->content.size : 0, error) < 0)
            return -1;
    }
    return 0;
}

static kv_status dispatch(memory_store *store, kv_request *request)
{
    switch (request->operation) {
    case KV_PUT:
        return put(store, request);
    case KV_UPDATE:
        return update(store, request);
    case KV_DELETE:
        erase(store, request->key);
        return KV_OK;
    case KV_LIST:
    case KV_LIST_ALL:
        return list(store, request->key, request->operation == KV_LIST_ALL, &request->listing,
                    &request->error);
    default:
        return kv_get_by_reader(&store->base, request);
    }
}

static kv_status memory_run(kv_store *base, kv_request *request)
{
    memory_store *store = (memory_store *)base;
    pthread_mutex_lock(&store->lock);
    kv_status status = dispatch(store, request);
    pthread_mutex_unlock(&store->lock);
    return status;
}

static int copy_object(memory_store *store, const char *from, const char *to, const char *name,
                       error_report *error)
{
    kv_request copy = {.key = text_format(error, "%s%s", to, name)};
    if (!copy.key)
        return -1;
    byte_view content = buffer_view(&find(store, from)->content);
    int status = insert(store, &copy, &content, 1);
    if (status < 0)
        *error = copy.error;
    free((char *)copy.key);
    return status;
}

/* With no `to`, the objects are only removed. */
static int memory_move_prefix(kv_store *base, const char *from, const char *to,
                              const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    memory_store *store = (memory_store *)base;
    kv_listing listing = {0};
    pthread_mutex_lock(&store->lock);
    int status = list(store, from, true, &listing, error);
    for (size_t i = 0; status == 0 && i < listing.count; i++) {
        char *key = text_format(error, "%s%s", from, listing.entries[i].name);
        if (!key || (to && copy_object(store, key, to, listing.entries[i].name, error) < 0))
            status = -1;
        else
            erase(store, key);
        free(key);
    }
    pthread_mutex_unlock(&store->lock);
    kv_listing_free(&listing);
    return status;
}

static int memory_delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    return memory_move_prefix(store, prefix, NULL, NULL, error);
}

static kv_status memory_reader_open(kv_reader *reader, error_report *error)
{
    (void)error;
    memory_store *store = (memory_store *)reader->store;
    pthread_mutex_lock(&store->lock);
    memory_object *object = find(store, reader->key);
    if (object) {
        atomic_fetch_add(&object->holders, 1);
        reader->object = object;
        reader->size = object->content.size;
        reader->version = object->version;
    }
    pthread_mutex_unlock(&store->lock);
    return object ? KV_OK : KV_ABSENT;
}

static int memory_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                              size_t count, error_report *error)
{
    (void)error;
    const memory_object *object = reader->object;
    for (size_t i = 0; i < count; offset += into[i++].size)
        if (into[i].size > 0)
            memcpy(into[i].data, object->content.data + offset, into[i].size);
    return 0;
}

static void memory_reader_close(kv_reader *reader)
{
    release(reader->object);
}

static void memory_close(kv_store *base)
{
    memory_store *store = (memory_store *)base;
    size_t cursor = 0;
    for (memory_object *object; (object = map_next(&store->objects, &cursor));)
        release(object);
    map_free(&store->objects);
    free(store);
}

static const kv_backend memory_backend = {
    .run = memory_run,
    .destroy = memory_close,
    .delete_prefix = memory_delete_prefix,
    .move_prefix = memory_move_prefix,
    .reader_open = memory_reader_open,
    .reader_read = memory_reader_read,
    .reader_close = memory_reader_close,
};

int kv_open_memory(kv_store **opened, error_report *error)
{
    memory_store *store = malloc(sizeof *store);
    char *location = text_format(error, "memory:%p", (void *)store);
    if (!store || !location) {
        free(store);
        free(location);
        return error_no_memory(error);
    }
    *store = (memory_store){.base = {&memory_backend, location, {.writable = true}}};
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&store->lock, &kind);
    pthread_mutexattr_destroy(&kind);
    *opened = &store->base;
    return 0;
}
