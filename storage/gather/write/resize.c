/* Shrinking: what falls outside the new shape must not show when the array grows again. */
#include "storage/gather/write/store.h"

#include <stdlib.h>
#include <string.h>

enum {
    ALWAYS_TRIED = 1 << 10, /* objects; more are found by listing, unless the array has far more */
    MOST_TRIED = 1 << 16,
    LISTING_GAIN = 16,
    DELETED_AT_ONCE = 4000,
};

typedef struct shrink {
    gather_array *array;
    uint64_t shape[MAX_RANK];
    uint64_t old_end[MAX_RANK];   /* these three count objects */
    uint64_t whole_end[MAX_RANK]; /* those before it lose nothing on the axis */
    uint64_t kept_end[MAX_RANK];
    store_call stores;
    char *doomed[DELETED_AT_ONCE];
    size_t doomed_count;
} shrink;

static int delete_doomed(shrink *work, bool really, error_report *error)
{
    int result = 0;
    if (really && work->doomed_count > 0)
        result = kv_delete_keys(work->array->store, (const char *const *)work->doomed,
                                work->doomed_count, error);
    while (work->doomed_count > 0)
        free(work->doomed[--work->doomed_count]);
    return result;
}

static int delete_object(shrink *work, const uint64_t *position, error_report *error)
{
    char *key = malloc(array_key_size(work->array));
    if (!key)
        return error_no_memory(error);
    array_key(work->array, position, key);
    work->doomed[work->doomed_count++] = key;
    return work->doomed_count == DELETED_AT_ONCE ? delete_doomed(work, true, error) : 0;
}

static int clear_object(shrink *work, const uint64_t *position, error_report *error)
{
    bool cut = false;
    for (unsigned d = 0; d < work->array->rank; d++) {
        if (work->whole_end[d] == work->old_end[d])
            continue;
        if (position[d] >= work->kept_end[d])
            return delete_object(work, position, error);
        cut |= position[d] >= work->whole_end[d];
    }
    if (!cut || work->stores.failures > 0)
        return 0;
    cached_object *object = cache_hold(work->array, position);
    if (!object)
        return error_no_memory(error);
    store_job *store = store_new(&work->stores, object, 0);
    if (store) {
        store->shape = work->shape;
        store_start(store);
    }
    cache_release(object);
    return 0;
}

/* The objects that are cut form one box for each axis that shrinks. */
static int clear_each(shrink *work, error_report *error)
{
    unsigned rank = work->array->rank;
    for (unsigned cut = 0; cut < rank; cut++) {
        uint64_t first[MAX_RANK];
        uint64_t end[MAX_RANK];
        uint64_t position[MAX_RANK];
        bool more = true;
        for (unsigned d = 0; d < rank; d++) {
            position[d] = first[d] = d == cut ? work->whole_end[d] : 0;
            end[d] = d < cut ? work->whole_end[d] : work->old_end[d];
            more &= first[d] < end[d];
        }
        for (; more; more = box_advance(rank, first, end, position))
            if (clear_object(work, position, error) < 0)
                return -1;
    }
    return 0;
}

static int clear_listed(shrink *work, error_report *error)
{
    const gather_array *array = work->array;
    kv_request request = {.operation = KV_LIST_ALL, .key = array->prefix};
    int result = 0;
    if (kv_run(array->store, &request) == KV_FAILED) {
        *error = request.error;
        result = -1;
    }
    for (size_t i = 0; i < request.listing.count && result == 0; i++) {
        uint64_t position[MAX_RANK];
        if (zarr_chunk_key_parse(array->metadata, request.listing.entries[i].name, position))
            result = clear_object(work, position, error);
    }
    kv_request_free(&request);
    return result;
}

static bool prefers_listing(const shrink *work)
{
    uint64_t all = 1;
    uint64_t whole = 1;
    for (unsigned d = 0; d < work->array->rank; d++) {
        all = saturating_product(all, work->old_end[d]);
        whole = saturating_product(whole, work->whole_end[d]);
    }
    uint64_t cut = all == UINT64_MAX ? all : all - whole;
    return cut > ALWAYS_TRIED && (cut > MOST_TRIED || cut > all / LISTING_GAIN) &&
           kv_can_list(work->array->store);
}

static int clear_outside(gather_array *array, const uint64_t *shape, error_report *error)
{
    shrink *work = calloc(1, sizeof *work);
    if (!work)
        return error_no_memory(error);
    error_report store_error;
    work->array = array;
    work->stores.error = &store_error;
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t length = array->metadata->object_shape[d];
        bool shrinks = shape[d] < array->axes[d].shape;
        /* Along the other axes, a writer that has grown the array keeps its elements. */
        work->shape[d] = shrinks ? shape[d] : UINT64_MAX;
        work->old_end[d] = divide_up(array->axes[d].shape, length);
        work->whole_end[d] = shrinks ? shape[d] / length : work->old_end[d];
        work->kept_end[d] = divide_up(shape[d], length);
    }
    int result = prefers_listing(work) ? clear_listed(work, error) : clear_each(work, error);
    result |= delete_doomed(work, result == 0, error);
    store_wait(&work->stores);
    if (result == 0 && work->stores.failures > 0) {
        *error = store_error;
        result = -1;
    }
    free(work);
    return result;
}

int gather_resize(gather_array *array, const uint64_t *shape, error_report *error)
{
    bool shrinks = false;
    for (unsigned d = 0; d < array->rank; d++)
        shrinks |= shape[d] < array->axes[d].shape;
    if (shrinks) {
        if (gather_flush(&array, 1, error) < 0)
            return -1;
        gather_forget(array);
        if (clear_outside(array, shape, error) < 0)
            return -1;
    }
    gather_adopt_shape(array, shape);
    return 0;
}
