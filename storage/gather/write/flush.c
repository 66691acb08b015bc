/* A flush: one batch for many arrays, with an outcome for each. */
#include "storage/gather/guard/guard.h"
#include "storage/gather/profile/profile.h"
#include "storage/gather/write/write_back.h"

#include <stdio.h>

/* After this many failures in a row, a slow store is taken to be down. It gets no further requests,
 * since each would take long to fail. */
enum {
    MOST_OUTAGES = 8,
    PREPARED_AT_ONCE = 256,
};

static void start_waiting(write_group *group, gather_array *array)
{
    const store_state *state = array->store_state;
    while (!list_is_empty(&array->waiting)) {
        cached_object *object = cache_first_in(&array->waiting);
        if (state->outages < MOST_OUTAGES)
            write_back(group, object);
        else
            cache_mark_failed(object, &state->failure);
    }
}

/* So that the requests of many arrays are in flight together. */
static void prepare_waiting(gather_array *const *arrays, size_t count)
{
    gather_array *waiting[PREPARED_AT_ONCE];
    for (size_t next = 0; next < count;) {
        size_t used = 0;
        for (; next < count && used < PREPARED_AT_ONCE; next++)
            if (!list_is_empty(&arrays[next]->waiting) && !arrays[next]->is_inherited)
                waiting[used++] = arrays[next];
        growth_prepare_all(waiting, used);
    }
}

static void describe_failure(const gather_array *array, error_report *error)
{
    char key[ZARR_CHUNK_KEY_SIZE];
    char more[48] = "";
    array_relative_key(array, cache_first_in(&array->failed)->position, key);
    if (array->failed_objects > 1)
        (void)snprintf(more, sizeof more, " and %zu more", array->failed_objects - 1);
    if (array->failure)
        *error = *array->failure;
    else
        error_format(error, ERROR_NO_MEMORY, "out of memory");
    error_prepend(error, "writes to %s %s%s were not stored", array_object_noun(array), key, more);
}

int gather_flush_each(gather_array *const *arrays, size_t count, gather_failure_handler on_failure,
                      void *context)
{
    cache_enter();
    executor_poll(&gather_jobs);
    uint64_t start = profile_begin_flush(arrays, count);
    for (size_t i = 0; i < count; i++) {
        if (arrays[i]->failed_objects > 0)
            gather_drain(arrays[i]); /* one of them may be in flight */
        cache_retry_failed(arrays[i]);
        arrays[i]->store_state->outages = 0;
    }
    prepare_waiting(arrays, count);
    write_group group = {0};
    for (size_t i = 0; i < count; i++)
        start_waiting(&group, arrays[i]);
    job_window_drain(&group.window);

    int status = 0;
    for (size_t i = 0; i < count; i++) {
        while (arrays[i]->dirty_objects > arrays[i]->failed_objects)
            executor_step(&gather_jobs);
        if (arrays[i]->failed_objects > 0) {
            error_report error;
            describe_failure(arrays[i], &error);
            on_failure(context, i, &error);
            status = -1;
        }
    }
    if (start)
        profile_end_flush(arrays, count, start);
    return status;
}

static void keep_first_failure(void *context, size_t index, const error_report *error)
{
    (void)index;
    write_group_fail(context, error);
}

int gather_flush(gather_array *const *arrays, size_t count, error_report *error)
{
    return gather_flush_each(arrays, count, keep_first_failure, &(write_group){.error = error});
}
