/* Which chunks a read leaves in the cache. One that had to be decoded for a part of it is kept at
 * once. One that can be read more cheaply without the cache is kept when doing without has wasted
 * as much as loading it would cost. */
#include "storage/gather/read/read.h"

enum {
    REMEMBERED = 4096,
    SMALL_CHUNK = 32 << 10,   /* bytes */
    LOCAL_REQUEST = 64 << 10, /* the cost of one request */
    REMOTE_REQUEST = 2 << 20,
};

/* Chunks that were read past the cache. A hash collision forgets one, which costs only time. */
static struct bypassed_chunk {
    uint64_t identity;
    uint64_t waste;
} bypassed[REMEMBERED];

static struct bypassed_chunk *recall(const cached_object *object, size_t slot)
{
    const gather_array *array = object->array;
    uint64_t parts[] = {hash_bytes(object->position, array->rank * sizeof object->position[0]),
                        array->serial, slot};
    uint64_t identity = hash_bytes(parts, sizeof parts);
    struct bypassed_chunk *record = &bypassed[identity % REMEMBERED];
    if (record->identity != identity)
        *record = (struct bypassed_chunk){identity, 0};
    return record;
}

bool admission_wanted(const transfer_plan *plan, const cached_object *object,
                      const chunk_task *task)
{
    const gather_array *array = plan->array;
    if (!cache_suits(array, plan->task_count))
        return false;
    uint64_t cheap = array->capabilities.has_latency ? REMOTE_REQUEST : SMALL_CHUNK;
    uint64_t bytes = array->chunk_bytes * plan->task_count;
    if (plan_is_whole(plan, task) ? bytes <= cheap : !array->raw)
        return true;
    if (!plan_is_whole(plan, task) && array->chunk_bytes <= cheap &&
        (array->capabilities.has_latency || bytes <= MIB))
        return true;
    return recall(object, task->slot)->waste >= array->chunk_bytes;
}

void admission_note(const cached_object *object, size_t slot, uint64_t waste)
{
    recall(object, slot)->waste +=
        waste + (object->array->capabilities.has_latency ? REMOTE_REQUEST : LOCAL_REQUEST);
}
