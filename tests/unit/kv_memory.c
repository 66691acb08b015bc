#include "kv_memory.h"

#include "storage/kv/backend.h"
#include "storage/kv/draft.h"

#include <stdlib.h>

/* Each store is a draft with a vtable of its own, which also holds what a draft lacks. */
typedef struct memory_backend {
    kv_backend own;
    const kv_backend *draft;
    kv_store *published; /* of a buffering store */
    memory_step failing;
} memory_backend;

static memory_backend *backend_of(const kv_store *store)
{
    return (memory_backend *)store->backend;
}

static int publish(kv_store *store, const char *key, error_report *error)
{
    kv_request get = {KV_GET, .key = key};
    int status = kv_run_all(store, &get, 1, error);
    byte_view content = buffer_view(&get.body);
    kv_request put = {KV_PUT, key, .parts = &content, .part_count = 1};
    if (status == 0 && get.status == KV_OK)
        status = kv_run_all(backend_of(store)->published, &put, 1, error);
    kv_request_free(&get);
    return status;
}

static int memory_flush(kv_store *store, error_report *error)
{
    const memory_backend *backend = backend_of(store);
    kv_request list = {KV_LIST_ALL, .key = ""};
    if (!backend->published)
        return 0;
    if (backend->failing == MEMORY_FLUSH)
        return error_set(error, ERROR_IO, "the test refuses");
    int status = kv_delete_prefix(backend->published, "", error) < 0
                     ? -1
                     : kv_run_all(store, &list, 1, error);
    for (size_t i = 0; i < list.listing.count && status == 0; i++)
        status = publish(store, list.listing.entries[i].name, error);
    kv_request_free(&list);
    return status;
}

static int memory_close(kv_store *store, error_report *error)
{
    if (backend_of(store)->failing == MEMORY_CLOSE)
        return error_set(error, ERROR_IO, "the test refuses");
    return 0;
}

static void memory_destroy(kv_store *store)
{
    memory_backend *backend = backend_of(store);
    kv_close(backend->published, ERROR_IGNORED);
    backend->draft->destroy(store);
    free(backend);
}

static kv_capabilities memory_capabilities(const kv_store *store)
{
    kv_capabilities capabilities = backend_of(store)->draft->capabilities(store);
    capabilities.moves_cheaply = true;
    return capabilities;
}

int kv_open_memory(kv_store **store, error_report *error)
{
    memory_backend *backend = malloc(sizeof *backend);
    if (!backend)
        return error_no_memory(error);
    if (kv_open_local_draft("memory", &(kv_settings){0}, store, error) < 0) {
        free(backend);
        return -1;
    }
    *backend = (memory_backend){.own = *(*store)->backend, .draft = (*store)->backend};
    backend->own.capabilities = memory_capabilities;
    backend->own.flush = memory_flush;
    backend->own.close = memory_close;
    backend->own.destroy = memory_destroy;
    (*store)->backend = &backend->own;
    return 0;
}

int kv_open_buffering(kv_store **store, error_report *error)
{
    if (kv_open_memory(store, error) < 0)
        return -1;
    if (kv_open_memory(&backend_of(*store)->published, error) == 0)
        return 0;
    kv_close(*store, ERROR_IGNORED);
    return -1;
}

kv_store *memory_published(kv_store *store)
{
    if (store->backend->destroy != memory_destroy)
        return NULL;
    return backend_of(store)->published ? backend_of(store)->published : store;
}

void memory_set_failing(kv_store *store, memory_step step)
{
    backend_of(store)->failing = step;
}
