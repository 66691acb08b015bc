/* Shrinking: what falls outside the new shape must not show when the array grows again. */
#include "storage/gather/write/job.h"

#include <stdlib.h>

/* The objects to clear are found by trying every key that is cut off, or by listing the array. */
enum {
    ALWAYS_TRIED = 1 << 10, /* up to this many keys are tried */
    MOST_TRIED = 1 << 16,   /* beyond this many, the array is listed */
    LISTING_GAIN = 16,      /* keys that are listed in the time that one is tried */
    DELETED_AT_ONCE = 4000,
};

typedef struct shrink {
    gather_array *array;
    uint64_t shape[MAX_RANK];
    uint64_t old_end[MAX_RANK];   /* these three count objects */
    uint64_t whole_end[MAX_RANK]; /* objects before this lose nothing on the axis */
    uint64_t kept_end[MAX_RANK];  /* objects from this one on lose everything */
    write_group group;
    char *deletions[DELETED_AT_ONCE];
    size_t deletion_count;
} shrink;

static void forget_deletions(shrink *work)
{
    while (work->deletion_count > 0)
        free(work->deletions[--work->deletion_count]);
}

static int send_deletions(shrink *work, error_report *error)
{
    if (work->deletion_count == 0)
        return 0;
    int status = kv_delete_keys(work->array->store, (const char *const *)work->deletions,
                                work->deletion_count, error);
    forget_deletions(work);
    return status;
}

static int delete_object(shrink *work, const uint64_t *position, error_report *error)
{
    char *key = malloc(array_key_size(work->array));
    if (!key)
        return error_no_memory(error);
    array_key(work->array, position, key);
    work->deletions[work->deletion_count++] = key;
    return work->deletion_count == DELETED_AT_ONCE ? send_deletions(work, error) : 0;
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
    if (!cut || work->group.failures > 0)
        return 0;
    cached_object *object = cache_hold(work->array, position, error);
    if (!object)
        return -1;
    write_job *job = write_job_new(&work->group, object, 0, error);
    cache_release(object);
    if (!job)
        return -1;
    job->shape = work->shape;
    write_job_start(job);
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
    int status = -1;
    if (kv_run_all(array->store, &request, 1, error) < 0)
        goto done;
    for (size_t i = 0; i < request.listing.count; i++) {
        uint64_t position[MAX_RANK];
        if (zarr_chunk_key_parse(array->metadata, request.listing.entries[i].name, position) &&
            clear_object(work, position, error) < 0)
            goto done;
    }
    status = 0;
done:
    kv_request_free(&request);
    return status;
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
           work->array->capabilities.can_list;
}

static int clear_outside(gather_array *array, const uint64_t *shape, error_report *error)
{
    shrink *work = calloc(1, sizeof *work);
    if (!work)
        return error_no_memory(error);
    work->array = array;
    work->group.error = error;
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t length = array->metadata->object_shape[d];
        bool shrinks = shape[d] < array->axes[d].shape;
        /* Along the other axes, a writer that has grown the array keeps its elements. */
        work->shape[d] = shrinks ? shape[d] : UINT64_MAX;
        work->old_end[d] = divide_up(array->axes[d].shape, length);
        work->whole_end[d] = shrinks ? shape[d] / length : work->old_end[d];
        work->kept_end[d] = divide_up(shape[d], length);
    }
    error_report cause;
    if ((prefers_listing(work) ? clear_listed(work, &cause) : clear_each(work, &cause)) < 0 ||
        send_deletions(work, &cause) < 0)
        write_group_fail(&work->group, &cause);
    int status = write_group_wait(&work->group);
    forget_deletions(work);
    free(work);
    return status;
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
