#include "storage/gather/write/cached.h"

#include "storage/gather/read/read.h"
#include "storage/gather/write/write_back.h"

static bool find_room(const cached_object *object, size_t slot)
{
    const cached_chunk *present = object->chunks[slot];
    if (present && present->dirty && !object->array->variable)
        return true;
    size_t bytes = present && present->data ? 0 : object->array->chunk_bytes;
    return write_back_make_room(object->array, bytes);
}

int cached_write_begin(cached_write *write, cached_object *object, size_t slot, error_report *error)
{
    write->goes_through = !find_room(object, slot);
    if (write->goes_through) {
        /* Undoing this write must not take the object's earlier ones with it. */
        if (write_back_now(object, error) < 0)
            return -1;
        write_back_probe(object->array);
    }
    cache_drain_object(object);
    write->chunk =
        write->needs_values ? read_load(object, slot, error) : cache_claim(object, slot, error);
    if (!write->chunk)
        return -1;
    int status = cache_begin_write(write->chunk, write->is_whole, error);
    if (status < 0)
        cache_unpin(write->chunk, true);
    return status;
}

int cached_write_end(const cached_write *write, int status, error_report *error)
{
    cached_object *object = write->chunk->object;
    cache_end_write(write->chunk);
    cache_unpin(write->chunk, true);
    if (write->goes_through && (status < 0 || write_back_now(object, error) < 0)) {
        cache_discard(object);
        return -1;
    }
    return status;
}
