/* The keys form a tree, so that a listing costs only what lies under its prefix. */
#include "storage/kv/draft.h"

#include "common/map.h"
#include "storage/kv/backend.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

/* It never changes, so that a reader can hold one version. */
typedef struct draft_object {
    atomic_size_t holders;
    kv_version version;
    byte_buffer content;
} draft_object;

/* One name, which may be both a key and a prefix. It stays when its keys go. */
typedef struct draft_node {
    draft_object *object; /* or NULL */
    hash_map children;
    char name[];
} draft_node;

typedef struct draft_store {
    kv_store base;
    kv_capabilities capabilities;
    kv_identity identity;
    bool is_one_file;
    pthread_mutex_t lock; /* recursive */
    draft_node *top;
    uint64_t writes;
} draft_store;

/* Takes a key or a prefix. With `error` it adds what is missing. */
static draft_node *find(const kv_store *store, const char *key, error_report *error)
{
    draft_node *node = ((const draft_store *)store)->top;
    for (size_t length; node && *key; key += length + (key[length] == '/')) {
        length = strcspn(key, "/");
        draft_node *child = map_get(&node->children, key, length);
        if (!child && error) {
            child = calloc(1, sizeof *child + length + 1);
            if (!child || map_put(&node->children, memcpy(child->name, key, length), length, child,
                                  error) < 0) {
                free(child);
                (void)error_no_memory(error);
                return NULL;
            }
        }
        node = child;
    }
    return node;
}

static void release(draft_object *object)
{
    if (!object || atomic_fetch_sub(&object->holders, 1) > 1)
        return;
    buffer_free(&object->content);
    free(object);
}

static void free_children(draft_node *node)
{
    size_t cursor = 0;
    for (draft_node *child; (child = map_next(&node->children, &cursor));) {
        free_children(child);
        release(child->object);
        free(child);
    }
    map_free(&node->children);
    node->children = (hash_map){0};
}

static bool is_prefix(const draft_node *node)
{
    size_t cursor = 0;
    for (const draft_node *child; (child = map_next(&node->children, &cursor));)
        if (child->object || is_prefix(child))
            return true;
    return false;
}

static void erase(draft_node *node)
{
    if (!node)
        return;
    release(node->object);
    node->object = NULL;
}

static kv_status insert(kv_store *store, kv_request *request, const byte_view *parts, size_t count)
{
    draft_object *object = calloc(1, sizeof *object);
    if (!object)
        return error_no_memory(&request->error);
    object->holders = 1;
    draft_node *node = find(store, request->key, &request->error);
    int status = node ? 0 : -1;
    for (size_t i = 0; i < count && status == 0; i++)
        status = buffer_append(&object->content, parts[i].data, parts[i].size, &request->error);
    if (status < 0) {
        release(object);
        return KV_FAILED;
    }
    erase(node);
    node->object = object;
    (void)snprintf(object->version.tag, sizeof object->version.tag, "%" PRIu64,
                   ++((draft_store *)store)->writes);
    request->version = object->version;
    request->object_size = object->content.size;
    return KV_OK;
}

static kv_status put(kv_store *store, kv_request *request)
{
    const draft_node *node = find(store, request->key, NULL);
    bool exists = node && node->object;
    if ((request->condition == KV_IF_ABSENT && exists) ||
        (request->condition == KV_IF_VERSION &&
         (!exists || strcmp(node->object->version.tag, request->version.tag) != 0)))
        return KV_CONFLICT;
    return insert(store, request, request->parts, request->part_count);
}

static kv_status update(kv_store *store, kv_request *request)
{
    request->version = (kv_version){0};
    kv_status found = kv_get_by_reader(store, request);
    if (found == KV_FAILED)
        return KV_FAILED;
    byte_view current = buffer_view(&request->body);
    byte_buffer replacement = {0};
    kv_decision decision = request->change(request->context, found == KV_OK ? &current : NULL,
                                           &replacement, &request->error);
    kv_status status = decision == KV_CHANGE_FAILED ? KV_FAILED : KV_OK;
    byte_view part = decision == KV_CHANGE_EDITED ? current : buffer_view(&replacement);
    if (decision == KV_CHANGE_REPLACE || decision == KV_CHANGE_EDITED)
        status = insert(store, request, &part, 1);
    else if (decision == KV_CHANGE_DELETE)
        erase(find(store, request->key, NULL));
    buffer_free(&replacement);
    return status;
}

static int list(const draft_node *node, const char *path, kv_request *request)
{
    bool lists_all = request->operation == KV_LIST_ALL;
    error_report *error = &request->error;
    size_t cursor = 0;
    int status = 0;
    for (const draft_node *child;
         node && status == 0 && (child = map_next(&node->children, &cursor));) {
        char *name = text_format(error, "%s%s%s", path, *path ? "/" : "", child->name);
        status = name ? 0 : -1;
        if (status == 0 && child->object)
            status = kv_listing_add(&request->listing, name, strlen(name), false,
                                    lists_all ? child->object->content.size : 0, error);
        if (status == 0 && lists_all)
            status = list(child, name, request);
        else if (status == 0 && is_prefix(child))
            status = kv_listing_add(&request->listing, name, strlen(name), true, 0, error);
        free(name);
    }
    return status;
}

static kv_status dispatch(kv_store *store, kv_request *request)
{
    switch (request->operation) {
    case KV_PUT:
        return put(store, request);
    case KV_UPDATE:
        return update(store, request);
    case KV_DELETE:
        erase(find(store, request->key, NULL));
        return KV_OK;
    case KV_LIST:
    case KV_LIST_ALL:
        return list(find(store, request->key, NULL), "", request);
    default:
        return kv_get_by_reader(store, request);
    }
}

static pthread_mutex_t *lock_of(kv_store *store)
{
    return &((draft_store *)store)->lock;
}

static kv_status run(kv_store *store, kv_request *request)
{
    pthread_mutex_lock(lock_of(store));
    kv_status status = dispatch(store, request);
    pthread_mutex_unlock(lock_of(store));
    return status;
}

static int delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    (void)error;
    pthread_mutex_lock(lock_of(store));
    draft_node *node = find(store, prefix, NULL);
    if (node)
        free_children(node);
    pthread_mutex_unlock(lock_of(store));
    return 0;
}

static int move_prefix(kv_store *store, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error)
{
    (void)metadata_names;
    pthread_mutex_lock(lock_of(store));
    draft_node *source = find(store, from, error), *target = find(store, to, error);
    int status = source && target ? 0 : -1;
    if (status == 0 && is_prefix(target))
        status = error_set(error, ERROR_EXISTS, "the destination is not empty");
    if (status == 0) {
        free_children(target);
        target->children = source->children;
        source->children = (hash_map){0};
    }
    pthread_mutex_unlock(lock_of(store));
    return status;
}

static kv_status reader_open(kv_reader *reader, error_report *error)
{
    (void)error;
    pthread_mutex_lock(lock_of(reader->store));
    draft_node *node = find(reader->store, reader->key, NULL);
    draft_object *object = node ? node->object : NULL;
    if (object) {
        atomic_fetch_add(&object->holders, 1);
        reader->object = object;
        reader->size = object->content.size;
        reader->version = object->version;
    }
    pthread_mutex_unlock(lock_of(reader->store));
    return object ? KV_OK : KV_ABSENT;
}

static int reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                       error_report *error)
{
    (void)error;
    const draft_object *object = reader->object;
    for (size_t i = 0; i < count; offset += into[i++].size)
        if (into[i].size > 0)
            memcpy(into[i].data, object->content.data + offset, into[i].size);
    return 0;
}

static void reader_close(kv_reader *reader)
{
    release(reader->object);
}

static kv_capabilities capabilities(const kv_store *store)
{
    return ((const draft_store *)store)->capabilities;
}

static kv_identity identity(const kv_store *store)
{
    return ((const draft_store *)store)->identity;
}

static const int *descriptor(const kv_store *store)
{
    static const int none = -1;
    return ((const draft_store *)store)->is_one_file ? &none : NULL;
}

static void destroy(kv_store *store)
{
    draft_node *top = ((draft_store *)store)->top;
    free_children(top);
    free(top);
    pthread_mutex_destroy(lock_of(store));
    free(store);
}

static const kv_backend backend = {
    .capabilities = capabilities,
    .identity = identity,
    .run = run,
    .destroy = destroy,
    .delete_prefix = delete_prefix,
    .move_prefix = move_prefix,
    .descriptor = descriptor,
    .reader_open = reader_open,
    .reader_read = reader_read,
    .reader_close = reader_close,
};

static kv_store *open_empty(const char *location, kv_mode mode, const kv_settings *settings,
                            error_report *error)
{
    (void)mode, (void)settings;
    draft_store *store = malloc(sizeof *store);
    draft_node *top = calloc(1, sizeof *top);
    char *copy = strdup(location);
    if (!store || !top || !copy) {
        free(store);
        free(top);
        free(copy);
        (void)error_no_memory(error);
        return NULL;
    }
    *store = (draft_store){.base = {.backend = &backend, .location = copy},
                           .lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
                           .top = top};
    return &store->base;
}

int kv_open_draft(const kv_store *original, kv_store **draft, error_report *error)
{
    if (kv_open(open_empty, kv_location(original), KV_CREATE, &original->settings, draft, error) <
        0)
        return -1;
    draft_store *store = (draft_store *)*draft;
    kv_capabilities like = kv_capabilities_of(original);
    /* What decides how keys are named and documents are made is the original's. */
    store->capabilities = (kv_capabilities){.has_latency = like.has_latency,
                                            .can_list = true,
                                            .moves_atomically = true,
                                            .has_readers = like.has_readers,
                                            .longest_key = like.longest_key,
                                            .user_block = like.user_block};
    store->identity = kv_identity_of(original);
    store->is_one_file = kv_descriptor(original);
    return 0;
}

int kv_open_local_draft(const char *path, const kv_settings *settings, kv_store **draft,
                        error_report *error)
{
    if (kv_open(open_empty, path, KV_CREATE, settings, draft, error) < 0)
        return -1;
    draft_store *store = (draft_store *)*draft;
    store->capabilities = (kv_capabilities){.can_list = true,
                                            .moves_atomically = true,
                                            .has_readers = true,
                                            .longest_key = PATH_MAX,
                                            .user_block = settings->user_block};
    store->identity = (kv_identity){{(uintptr_t)store}};
    store->is_one_file = settings->container == KV_CONTAINER_ZIP;
    return 0;
}
