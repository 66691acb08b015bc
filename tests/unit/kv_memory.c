#include "kv_memory.h"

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
    kv_store *published; /* of a buffering store */
    memory_step failing;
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

static int join(byte_buffer *content, const byte_view *parts, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (buffer_append(content, parts[i].data, parts[i].size, error) < 0)
            return -1;
    return buffer_reserve(content, content->size, error);
}

static int insert(memory_store *store, kv_request *request, const byte_view *parts, size_t count)
{
    memory_object *previous = find(store, request->key);
    memory_object *object = calloc(1, sizeof *object);
    if (!object)
        return error_no_memory(&request->error);
    object->holders = 1;
    object->key = text_format(&request->error, "%s", request->key);
    if (!object->key || join(&object->content, parts, count, &request->error) < 0 ||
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
    kv_decision decision = request->change(request->context, found == KV_OK ? &current : NULL,
                                           &replacement, &request->error);
    kv_status status = decision == KV_CHANGE_FAILED ? KV_FAILED : KV_OK;
    byte_view part = buffer_view(decision == KV_CHANGE_EDITED ? &request->body : &replacement);
    if (decision == KV_CHANGE_REPLACE || decision == KV_CHANGE_EDITED)
        status = insert(store, request, &part, 1);
    else if (decision == KV_CHANGE_DELETE)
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

static int move_object(memory_store *store, const char *from, const char *to, const char *name,
                       error_report *error)
{
    char *old_key = text_format(error, "%s%s", from, name);
    char *new_key = text_format(error, "%s%s", to ? to : "", name);
    kv_request copy = {.key = new_key};
    int status = -1;
    if (!old_key || !new_key)
        goto done;
    byte_view content = buffer_view(&find(store, old_key)->content);
    if (to && insert(store, &copy, &content, 1) < 0) {
        *error = copy.error;
        goto done;
    }
    erase(store, old_key);
    status = 0;
done:
    free(old_key);
    free(new_key);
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
    int status = -1;
    if (to && list(store, to, true, &listing, error) < 0)
        goto done;
    if (listing.count > 0) {
        error_format(error, ERROR_EXISTS, "the destination is not empty");
        goto done;
    }
    if (list(store, from, true, &listing, error) < 0)
        goto done;
    for (size_t i = 0; i < listing.count; i++)
        if (move_object(store, from, to, listing.entries[i].name, error) < 0)
            goto done;
    status = 0;
done:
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

static int memory_flush(kv_store *base, error_report *error)
{
    memory_store *store = (memory_store *)base;
    size_t cursor = 0;
    if (!store->published)
        return 0;
    if (store->failing == MEMORY_FLUSH)
        return error_set(error, ERROR_IO, "the test refuses");
    if (kv_delete_prefix(store->published, "", error) < 0)
        return -1;
    for (const memory_object *object; (object = map_next(&store->objects, &cursor));) {
        byte_view content = buffer_view(&object->content);
        kv_request copy = {KV_PUT, object->key, .parts = &content, .part_count = 1};
        if (kv_run_all(store->published, &copy, 1, error) < 0)
            return -1;
    }
    return 0;
}

static int memory_close(kv_store *store, error_report *error)
{
    if (((memory_store *)store)->failing == MEMORY_CLOSE)
        return error_set(error, ERROR_IO, "the test refuses");
    return 0;
}

static void memory_destroy(kv_store *base)
{
    memory_store *store = (memory_store *)base;
    size_t cursor = 0;
    for (memory_object *object; (object = map_next(&store->objects, &cursor));)
        release(object);
    map_free(&store->objects);
    kv_close(store->published, ERROR_IGNORED);
    free(store);
}

static kv_capabilities memory_capabilities(const kv_store *store)
{
    (void)store;
    return (kv_capabilities){.can_list = true,
                             .moves_atomically = true,
                             .moves_cheaply = true,
                             .has_readers = true,
                             .longest_key = 4096};
}

static kv_identity memory_identity(const kv_store *store)
{
    return (kv_identity){{(uintptr_t)store}};
}

static const kv_backend memory_backend = {
    .capabilities = memory_capabilities,
    .identity = memory_identity,
    .run = memory_run,
    .flush = memory_flush,
    .close = memory_close,
    .destroy = memory_destroy,
    .delete_prefix = memory_delete_prefix,
    .move_prefix = memory_move_prefix,
    .reader_open = memory_reader_open,
    .reader_read = memory_reader_read,
    .reader_close = memory_reader_close,
};

static kv_store *memory_open(const char *target, kv_mode mode, const kv_settings *settings,
                             error_report *error)
{
    (void)mode;
    (void)settings;
    memory_store *store = malloc(sizeof *store);
    char *location = text_format(error, "%s:%p", target, (void *)store);
    if (!store || !location) {
        free(store);
        free(location);
        error_no_memory(error);
        return NULL;
    }
    *store = (memory_store){.base = {.backend = &memory_backend, .location = location}};
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&store->lock, &kind);
    pthread_mutexattr_destroy(&kind);
    return &store->base;
}

int kv_open_memory(kv_store **store, error_report *error)
{
    return kv_open(memory_open, "memory", KV_CREATE, &(kv_settings){0}, store, error);
}

int kv_open_buffering(kv_store **store, error_report *error)
{
    if (kv_open_memory(store, error) < 0)
        return -1;
    if (kv_open_memory(&((memory_store *)*store)->published, error) == 0)
        return 0;
    kv_close(*store, ERROR_IGNORED);
    return -1;
}

kv_store *memory_published(kv_store *store)
{
    if (store->backend != &memory_backend)
        return NULL;
    kv_store *published = ((memory_store *)store)->published;
    return published ? published : store;
}

void memory_set_failing(kv_store *store, memory_step step)
{
    ((memory_store *)store)->failing = step;
}
