/* The calls that concern many keys. */
#include "storage/kv/descriptors.h"
#include "storage/kv/request.h"

#include <string.h>

typedef enum bulk_operation {
    DELETE_KEYS,
    DELETE_PREFIX,
    MOVE_PREFIX,
    LIST_LEFTOVERS
} bulk_operation;

typedef struct bulk_request {
    bulk_operation operation;
    const char *prefix;
    const char *to;
    const char *const *names; /* the keys to delete, or a move's metadata names */
    size_t count;
    kv_listing *listing;
} bulk_request;

static int dispatch(kv_store *store, const bulk_request *request, error_report *error)
{
    const kv_backend *backend = store->backend;
    switch (request->operation) {
    case DELETE_KEYS:
        return backend->delete_keys(store, request->names, request->count, error);
    case DELETE_PREFIX:
        return backend->delete_prefix(store, request->prefix, error);
    case MOVE_PREFIX:
        return backend->move_prefix(store, request->prefix, request->to, request->names, error);
    default:
        kv_listing_free(request->listing);
        return backend->list_leftovers(store, request->listing, error);
    }
}

static int run(kv_store *store, const bulk_request *request, error_report *error)
{
    int status;
    /* This one waits for network threads, so it must hold no claim. */
    if (store->backend->start)
        return dispatch(store, request, error);
    descriptors_claim();
    do
        status = dispatch(store, request, error);
    while (status < 0 && descriptors_retry(error));
    descriptors_release();
    return status;
}

static int delete_one_by_one(kv_store *store, const char *const *keys, size_t count,
                             error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        kv_request request = {.operation = KV_DELETE, .key = keys[i]};
        if (kv_run(store, &request) == KV_FAILED) {
            *error = request.error;
            return -1;
        }
    }
    return 0;
}

int kv_delete_keys(kv_store *store, const char *const *keys, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (request_check(store, keys[i], false, true, error) < 0)
            return request_explain(store, "delete", keys[i], error);
    if (count <= 1 || !store->backend->delete_keys)
        return delete_one_by_one(store, keys, count, error);
    if (run(store, &(bulk_request){DELETE_KEYS, .names = keys, .count = count}, error) < 0)
        return request_explain(store, "delete from", "", error);
    return 0;
}

int kv_delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    if (request_check(store, prefix, true, true, error) < 0)
        return request_explain(store, "delete", prefix, error);
    int status = run(store, &(bulk_request){DELETE_PREFIX, .prefix = prefix}, error);
    request_record(store, "DELETE", prefix, status, 0, 0);
    return status < 0 ? request_explain(store, "delete", prefix, error) : 0;
}

int kv_move_prefix(kv_store *store, const char *from, const char *to,
                   const char *const *metadata_names, error_report *error)
{
    int status = -1;
    if (strncmp(from, to, strlen(from)) == 0 || strncmp(from, to, strlen(to)) == 0)
        error_format(error, ERROR_INVALID, "one holds the other");
    else if (request_check(store, from, true, true, error) == 0 &&
             request_check(store, to, true, true, error) == 0)
        status = run(store, &(bulk_request){MOVE_PREFIX, from, to, .names = metadata_names}, error);
    request_record(store, "MOVE", from, status, 0, 0);
    if (status < 0)
        return error_wrap(error, "cannot move %s to %s in %s", from, to, store->location);
    return 0;
}

int kv_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    *listing = (kv_listing){0};
    if (store->backend->list_leftovers &&
        run(store, &(bulk_request){LIST_LEFTOVERS, .listing = listing}, error) < 0) {
        kv_listing_free(listing);
        return request_explain(store, "list", "", error);
    }
    kv_listing_sort(listing);
    return 0;
}
