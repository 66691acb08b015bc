/* Clearing what lies between two shapes: after a shrink, and before an array grows over it. */
#include "storage/gather/api/clear.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/write/job.h"

#include <stdlib.h>

/* The objects to clear are found by trying every key that is cut off, or by listing the array. */
enum {
    ALWAYS_TRIED = 1 << 10, /* up to this many keys are tried */
    MOST_TRIED = 1 << 16,   /* beyond this many, the array is listed */
    LISTING_GAIN = 16,      /* keys that are listed in the time that one is tried */
    KEYS_AT_ONCE = 1000,
};

typedef struct clearing {
    gather_array *array;
    uint64_t shape[MAX_RANK];     /* that is kept */
    uint64_t old_end[MAX_RANK];   /* these three count objects */
    uint64_t whole_end[MAX_RANK]; /* objects before this lose nothing on the axis */
    uint64_t kept_end[MAX_RANK];  /* objects from this one on lose everything */
    bool is_growth;               /* so objects that this process has stored to are spared */
    bool only_looks;
    bool has_found;
    write_group group;
    char *keys[KEYS_AT_ONCE]; /* to be deleted, or looked for */
    size_t key_count;
} clearing;

static void forget_keys(clearing *work)
{
    while (work->key_count > 0)
        free(work->keys[--work->key_count]);
}

static int look_for_keys(clearing *work, error_report *error)
{
    kv_request *requests = calloc(work->key_count, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    for (size_t i = 0; i < work->key_count; i++)
        requests[i] = (kv_request){.operation = KV_STAT, .key = work->keys[i]};
    int status = kv_run_all(work->array->store, requests, work->key_count, error);
    for (size_t i = 0; i < work->key_count; i++)
        work->has_found |= requests[i].status == KV_OK;
    free(requests);
    return status;
}

static int send_keys(clearing *work, error_report *error)
{
    if (work->key_count == 0)
        return 0;
    int status = work->only_looks
                     ? look_for_keys(work, error)
                     : kv_delete_keys(work->array->store, (const char *const *)work->keys,
                                      work->key_count, error);
    forget_keys(work);
    return status;
}

static int add_key(clearing *work, const uint64_t *position, error_report *error)
{
    char *key = malloc(array_key_size(work->array));
    if (!key)
        return error_no_memory(error);
    array_key(work->array, position, key);
    work->keys[work->key_count++] = key;
    return work->key_count == KEYS_AT_ONCE ? send_keys(work, error) : 0;
}

static int trim_object(clearing *work, const uint64_t *position, error_report *error)
{
    cached_object *object = cache_hold(work->array, position, error);
    if (!object)
        return -1;
    write_job *job = write_job_new(&work->group, object, 0, error);
    cache_release(object);
    if (!job)
        return -1;
    job->shape = work->shape;
    job->found = work->only_looks ? &work->has_found : NULL;
    write_job_start(job);
    return 0;
}

static int clear_object(clearing *work, const uint64_t *position, error_report *error)
{
    bool is_cut = false, is_outside = false;
    if (work->has_found || work->group.failures > 0 ||
        (work->is_growth && growth_is_own(work->array, position)))
        return 0;
    for (unsigned d = 0; d < work->array->rank; d++) {
        if (work->whole_end[d] == work->old_end[d])
            continue;
        is_outside |= position[d] >= work->kept_end[d];
        is_cut |= position[d] >= work->whole_end[d];
    }
    if (is_outside)
        return add_key(work, position, error);
    return is_cut ? trim_object(work, position, error) : 0;
}

/* The objects that are cut form one box for each axis that is cut. */
static int clear_each(clearing *work, error_report *error)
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

static int clear_listed(clearing *work, error_report *error)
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

static bool prefers_listing(const clearing *work)
{
    uint64_t all = 1;
    uint64_t whole = 1;
    for (unsigned d = 0; d < work->array->rank; d++) {
        all = saturating_product(all, work->old_end[d]);
        whole = saturating_product(whole, work->whole_end[d]);
    }
    uint64_t cut = all == UINT64_MAX ? all : all - whole;
    cut -= work->is_growth ? lesser(cut, work->array->guard.grown.count) : 0;
    return cut > ALWAYS_TRIED && (cut > MOST_TRIED || cut > all / LISTING_GAIN) &&
           work->array->capabilities.can_list;
}

typedef enum clearing_mode {
    CLEAR_SHRUNK,
    CLEAR_GROWTH,
    LOOK_AT_GROWTH,
} clearing_mode;

/* Gives 1 if a look found anything to clear, else 0 or -1. */
static int clear_between(gather_array *array, const uint64_t *shape, const uint64_t *end,
                         clearing_mode mode, error_report *error)
{
    clearing *work = calloc(1, sizeof *work);
    if (!work)
        return error_no_memory(error);
    work->array = array;
    work->group.error = error;
    work->is_growth = mode != CLEAR_SHRUNK;
    work->only_looks = mode == LOOK_AT_GROWTH;
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t length = array->metadata->object_shape[d];
        bool is_cut = shape[d] < end[d];
        /* Along the other axes, a writer that has grown the array keeps its elements. */
        work->shape[d] = is_cut ? shape[d] : UINT64_MAX;
        work->old_end[d] = divide_up(end[d], length);
        work->whole_end[d] = is_cut ? shape[d] / length : work->old_end[d];
        work->kept_end[d] = divide_up(shape[d], length);
    }
    error_report cause;
    if ((prefers_listing(work) ? clear_listed(work, &cause) : clear_each(work, &cause)) < 0 ||
        send_keys(work, &cause) < 0)
        write_group_fail(&work->group, &cause);
    int status = write_group_wait(&work->group) < 0 ? -1 : work->has_found;
    forget_keys(work);
    free(work);
    return status;
}

static int visit_growth(gather_array *array, bool skips_clear, clearing_mode mode,
                        error_report *error)
{
    uint64_t shape[MAX_RANK], end[MAX_RANK];
    for (unsigned d = 0; d < array->rank; d++) {
        const array_axis *axis = &array->axes[d];
        end[d] = greater(axis->shape, axis->stored);
        shape[d] = lesser(end[d], greater(axis->stored, skips_clear ? axis->clear : 0));
    }
    return clear_between(array, shape, end, mode, error);
}

/* Leftovers are rare, so it looks first, which needs no claim. Gives 1 if what it found may be a
 * live writer's, and so stays. */
static int clear_growth(gather_array *array, bool skips_clear, error_report *error)
{
    bool is_alone = true;
    cache_enter();
    gather_drain(array);
    int found = visit_growth(array, skips_clear, LOOK_AT_GROWTH, error);
    if (found < 0 || (found && growth_begin_clearing(array, &is_alone, error) < 0))
        return -1;
    if (found && is_alone) {
        gather_forget(array);
        int status = visit_growth(array, skips_clear, CLEAR_GROWTH, error);
        if (growth_end_clearing(array, status < 0 ? ERROR_IGNORED : error) < 0 || status < 0)
            return -1;
    }
    for (unsigned d = 0; d < array->rank; d++)
        if (array->axes[d].shape > array->axes[d].saved)
            array->axes[d].clear = object_end(array, d, array->axes[d].shape);
    array->guard.hides_growth = false;
    return !is_alone;
}

int gather_clear_growth(gather_array *array, error_report *error)
{
    if (!array_has_growth(array) || array->guard.document.is_parallel)
        return 0;
    return clear_growth(array, false, error) < 0 ? -1 : 0;
}

int growth_reveal(gather_array *array, error_report *error)
{
    return array->guard.hides_growth && clear_growth(array, true, error) < 0 ? -1 : 0;
}

/* What was cleared at an earlier resize may hold the other ranks' chunks by now. */
int gather_claim_growth(gather_array *array, error_report *error)
{
    if (!array_has_growth(array))
        return 0;
    int status = growth_claim_alone(array, error) < 0 ? -1 : clear_growth(array, true, error);
    return status > 0 ? error_set(error, ERROR_EXISTS, "another program is growing it") : status;
}

int gather_prepare_shrink(gather_array *array, uint64_t *end, error_report *error)
{
    if (gather_flush(&array, 1, error) < 0 || guard_check(array, error) < 0 ||
        gather_clear_growth(array, error) < 0)
        return -1;
    for (unsigned d = 0; d < array->rank; d++)
        end[d] =
            greater(array->axes[d].shape, array_has_document(array) ? array->axes[d].stored : 0);
    return 0;
}

int gather_clear_between(gather_array *array, const uint64_t *shape, const uint64_t *end,
                         error_report *error)
{
    gather_forget(array);
    if (growth_reserve(array, error) < 0)
        return -1;
    return clear_between(array, shape, end, CLEAR_SHRUNK, error);
}
