/* The calls that concern many keys. */
#include "storage/kv/request.h"

#include <string.h>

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
    int status;
    request_claim(store);
    do
        status = store->backend->delete_keys(store, keys, count, error);
    while (request_must_repeat(store, status, error));
    return status < 0 ? request_explain(store, "delete from", "", error) : 0;
}

int kv_delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    if (request_check(store, prefix, true, true, error) < 0)
        return request_explain(store, "delete", prefix, error);
    int status;
    request_claim(store);
    do
        status = store->backend->delete_prefix(store, prefix, error);
    while (request_must_repeat(store, status, error));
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
             request_check(store, to, true, true, error) == 0) {
        request_claim(store);
        do
            status = store->backend->move_prefix(store, from, to, metadata_names, error);
        while (request_must_repeat(store, status, error));
    }
    request_record(store, "MOVE", from, status, 0, 0);
    if (status < 0)
        return error_wrap(error, "cannot move %s to %s in %s", from, to, store->location);
    return 0;
}

int kv_copy_keys(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                 error_report *error)
{
    int status = from->backend == to->backend && to->backend->copy_keys
                     ? 0
                     : error_set(error, ERROR_UNSUPPORTED, "no server has both");
    for (size_t i = 0; i < count && status == 0; i++)
        status = request_check(to, keys[i], false, true, error);
    if (status < 0 || to->backend->copy_keys(from, to, keys, count, error) < 0)
        return error_wrap(error, "cannot copy from %s to %s", from->location, to->location);
    return 0;
}

int kv_list_leftovers(kv_store *store, kv_listing *listing, error_report *error)
{
    *listing = (kv_listing){0};
    if (!store->backend->list_leftovers)
        return 0;
    int status;
    request_claim(store);
    do {
        if ((status = store->backend->list_leftovers(store, listing, error)) < 0)
            kv_listing_free(listing);
    } while (request_must_repeat(store, status, error));
    kv_listing_sort(listing);
    return status < 0 ? request_explain(store, "list", "", error) : 0;
}
