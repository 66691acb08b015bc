/* Storing the writes that wait in the cache: early, when room is needed, and when asked to. */
#include "storage/gather/write/store.h"

#include <stdlib.h>

enum {
    SMALL_OBJECT = 16 << 10,
    EVICTED_SHARE = 8,   /* of the cache, so that a batch keeps threads and connections busy */
    REMOTE_FAILURES = 8, /* say that the server is gone, and each further request would be slow */
};

void store_early(cached_object *object)
{
    const gather_array *array = object->array;
    size_t bytes = array->slot_count * array->chunk_bytes;
    /* A small object is not worth a remote request of its own before the flush, or a move. */
    bool waits = bytes < SMALL_OBJECT ? array->remote || array->is_provisional
                                      : array->remote && array->is_provisional;
    if (waits || object->complete_count < array->slot_count || object->rewritten || array->failure)
        return;
    jobs_poll();
    /* Each remote job holds its encoded bytes until the reply. */
    while (array->remote &&
           job_window_is_full(&(job_window){cache_job_count(), cache_job_count() * bytes / 2}))
        jobs_step();
    object->stored_early = true;
    store_dirty(NULL, object);
}

static size_t count_waiting(const gather_array *array)
{
    size_t count = 0;
    for (const list_link *link = array->waiting.next; link != &array->waiting; link = link->next)
        count++;
    return count;
}

static cached_object *first_waiting(const gather_array *array)
{
    return CONTAINER_OF(array->waiting.next, cached_object, waiting_in_array);
}

void store_all_early(gather_array *array)
{
    for (size_t count = count_waiting(array); count > 0; count--) {
        cached_object *object = first_waiting(array);
        cache_review(object);
        store_early(object);
    }
}

static bool gives_up(const store_call *call, const gather_array *array)
{
    return array->remote && call->failures >= REMOTE_FAILURES;
}

static void store_oldest(store_call *call)
{
    uint64_t started = 0;
    cached_object *object = NULL;
    while (started <= cache_capacity() / EVICTED_SHARE && (object = cache_oldest_waiting()) &&
           call->failures < REMOTE_FAILURES) {
        started += object->dirty_count * (object->array->chunk_bytes + sizeof(cached_chunk));
        if (!store_dirty(call, object))
            break;
    }
    store_wait(call);
}

int store_make_room(uint64_t bytes, error_report *error)
{
    while (!cache_make_room(bytes)) {
        if (cache_job_count() > 0) {
            jobs_step();
            continue;
        }
        if (!cache_oldest_waiting())
            break;
        store_call call = {.error = error};
        store_oldest(&call);
        if (call.successes == 0)
            return -1;
    }
    return 0;
}

/* What fails goes back to the end of the list, and is not tried twice. */
static void start_waiting(store_call *call, gather_array *array)
{
    for (size_t count = count_waiting(array); count > 0 && !gives_up(call, array); count--)
        if (!store_dirty(call, first_waiting(array)))
            return;
}

int gather_flush(gather_array *const *arrays, size_t count, error_report *error)
{
    cache_enter();
    jobs_poll();
    store_call call = {.error = error};
    for (size_t i = 0; i < count; i++)
        start_waiting(&call, arrays[i]);
    store_wait(&call);
    for (size_t i = 0; i < count; i++) {
        gather_array *array = arrays[i];
        while (array->dirty_objects > 0 && array->jobs > 0)
            jobs_step();
        if (array->dirty_objects > 0)
            store_fail(&call, array->failure);
        free(array->failure);
        array->failure = NULL;
    }
    return call.failures > 0 ? -1 : 0;
}
