/* Storing the writes that wait in the cache: when asked to, and when room is needed. */
#include "storage/gather/store.h"

#include <stdlib.h>

enum {
    EVICTED_SHARE = 8,   /* of the cache, so that a batch keeps threads and connections busy */
    REMOTE_FAILURES = 8, /* say that the server is gone, and each further request would be slow */
};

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
            crew_step();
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
    size_t count = 0;
    for (const list_link *link = array->waiting.next; link != &array->waiting; link = link->next)
        count++;
    for (; count > 0 && !gives_up(call, array); count--)
        if (!store_dirty(call, CONTAINER_OF(array->waiting.next, cached_object, waiting_in_array)))
            return;
}

int gather_flush(gather_array *const *arrays, size_t count, error_report *error)
{
    cache_enter();
    crew_reap();
    store_call call = {.error = error};
    for (size_t i = 0; i < count; i++)
        start_waiting(&call, arrays[i]);
    store_wait(&call);
    for (size_t i = 0; i < count; i++) {
        gather_array *array = arrays[i];
        while (array->dirty_objects > 0 && array->jobs > 0)
            crew_step();
        if (array->dirty_objects > 0)
            store_fail(&call, array->failure);
        free(array->failure);
        array->failure = NULL;
    }
    return call.failures > 0 ? -1 : 0;
}
