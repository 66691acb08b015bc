/* Each rank names the objects that it writes to their coordinator, the rank that the name hashes
 * to. For an object that several ranks write to, the coordinator picks one as its owner, and a
 * round. In each round, ranks write their parts into the cache and send them to the owners, which
 * store them. So no rank learns of objects that it does not touch, and a round fits in the cache.
 * Where a store's writers take turns, each round's puts form one batch, unshared objects too.
 *
 * A rank that fails cannot return at once, since the others wait for it. It keeps its status, skips
 * its work up to the next exchange, and there all ranks learn of it and stop. */
#include "storage/model/parallel/collective_write.h"

#include "storage/model/parallel/batch.h"
#include "storage/model/parallel/owners.h"
#include "storage/model/parallel/ranks.h"

#include <stdlib.h>
#include <string.h>

enum {
    ROUND_SHARE = 4, /* of the cache */
};

typedef struct touched_object {
    gather_array *array;
    unsigned coordinator;
    assignment assignment;
    uint64_t name[]; /* the used part of an object_name */
} touched_object;

typedef struct collective_write {
    model_communicator *communicator;
    const parallel_transfer *call;
    model_file *file;
    const kv_batch_steps *batch_steps;
    uint64_t round_bytes;
    hash_map by_name;
    touched_object **touched;
    size_t touched_count;
    size_t touched_capacity;
    int32_t round;
    byte_buffer *sent; /* these four have an item for each rank */
    byte_buffer *received;
    uint64_t *sent_sizes;
    uint64_t *received_sizes;
    int status;
    error_report *error;
} collective_write;

typedef struct dataset_route {
    collective_write *write;
    model_object *dataset;
} dataset_route;

static const object_name *name_of(const void *words)
{
    return words;
}

static void name_object(const model_object *dataset, const uint64_t *position, object_name *name)
{
    const dataset_state *state = dataset->dataset;
    size_t position_size = state->space.rank * sizeof *position;
    name->size = offsetof(object_name, position) + position_size;
    name->token = dataset->token;
    name->object_bytes =
        state->metadata->type.size ? state->metadata->type.size : sizeof(byte_view);
    for (unsigned axis = 0; axis < state->metadata->rank; axis++)
        name->object_bytes *= state->metadata->object_shape[axis];
    memcpy(name->position, position, position_size);
}

static int add_touched(collective_write *write, gather_array *array, const object_name *name)
{
    touched_object *object = malloc(sizeof *object + name->size);
    if (!object ||
        array_reserve((void *)&write->touched, &write->touched_capacity, write->touched_count + 1,
                      sizeof(touched_object *), write->error) < 0) {
        free(object);
        return error_no_memory(write->error);
    }
    object->array = array;
    object->coordinator = (unsigned)(hash_bytes(name, name->size) % write->communicator->size);
    memcpy(object->name, name, name->size);
    write->touched[write->touched_count++] = object;
    if (map_put(&write->by_name, object->name, name->size, object, write->error) < 0)
        return -1;
    return buffer_append(&write->sent[object->coordinator], name, name->size, write->error);
}

static gather_route note_object(void *context, const uint64_t *position)
{
    const dataset_route *route = context;
    collective_write *write = route->write;
    object_name name;
    name_object(route->dataset, position, &name);
    if (write->status == 0 && !map_get(&write->by_name, &name, name.size))
        write->status = add_touched(write, route->dataset->dataset->chunks, &name);
    return ROUTE_SKIP;
}

static gather_route route_object(void *context, const uint64_t *position)
{
    const dataset_route *route = context;
    object_name name;
    name_object(route->dataset, position, &name);
    const touched_object *object = map_get(&route->write->by_name, &name, name.size);
    if (object->assignment.round != route->write->round)
        return ROUTE_SKIP;
    return object->assignment.owner == UNSHARED ? ROUTE_STORE : ROUTE_HOLD;
}

static void write_routed(collective_write *write, gather_route (*route)(void *, const uint64_t *))
{
    error_report cause;
    for (size_t i = 0; i < write->call->count; i++)
        write->call->transfers[i].route = route;
    if (write->status == 0 &&
        gather_write(write->call->transfers, write->call->count, &cause) < 0) {
        write->status = -1;
        *write->error = cause;
    }
}

/* Gives each rank what `sent` has for it, and empties that. It fails on all ranks or none. */
static int exchange(collective_write *write)
{
    model_communicator *communicator = write->communicator;
    error_report cause;
    for (unsigned rank = 0; rank < communicator->size; rank++)
        write->sent_sizes[rank] = write->status < 0 ? 0 : write->sent[rank].size;
    if (communicator->operations->exchange_sizes(communicator, write->sent_sizes,
                                                 write->received_sizes, &cause) < 0 &&
        write->status == 0) {
        write->status = -1;
        *write->error = cause;
    }
    for (unsigned rank = 0; rank < communicator->size && write->status == 0; rank++) {
        write->status =
            buffer_reserve(&write->received[rank], write->received_sizes[rank], write->error);
        write->received[rank].size = write->received_sizes[rank];
    }
    if (communicator_agree(communicator, write->status, write->error) < 0)
        return write->status = -1;
    write->status = communicator->operations->exchange_bytes(communicator, write->sent,
                                                             write->received, write->error);
    for (unsigned rank = 0; rank < communicator->size; rank++)
        write->sent[rank].size = 0;
    return 0;
}

static int learn_owners(collective_write *write, int64_t *last_round)
{
    if (exchange(write) < 0)
        return -1;
    if (write->status == 0)
        write->status = owners_assign(write->communicator, write->received, write->round_bytes,
                                      write->sent, write->error);
    if (exchange(write) < 0)
        return -1;

    int64_t negated = 0;
    int32_t unshared_round = 1;
    uint64_t unshared_bytes = 0;
    memset(write->received_sizes, 0, write->communicator->size * sizeof *write->received_sizes);
    for (size_t i = 0; i < write->touched_count && write->status == 0; i++) {
        touched_object *object = write->touched[i];
        const assignment *assignments = (const void *)write->received[object->coordinator].data;
        object->assignment = assignments[write->received_sizes[object->coordinator]++];
        if (object->assignment.owner == UNSHARED && write->batch_steps) {
            if (unshared_bytes > write->round_bytes) {
                unshared_round++;
                unshared_bytes = 0;
            }
            unshared_bytes += name_of(object->name)->object_bytes;
            object->assignment.round = unshared_round;
        }
        if (-object->assignment.round < negated)
            negated = -object->assignment.round;
    }
    if (write->communicator->operations->minimum(write->communicator, &negated, write->error) < 0)
        return write->status = -1;
    *last_round = -negated;
    return 0;
}

/* Packed writes are an object's name, a length, and that many bytes, padded to whole words. */
static int pack_writes(const touched_object *object, byte_buffer *packed, error_report *error)
{
    const object_name *name = name_of(object->name);
    uint64_t length = 0;
    if (buffer_append(packed, name, name->size, error) < 0 ||
        buffer_append(packed, &length, sizeof length, error) < 0)
        return -1;
    size_t start = packed->size;
    if (gather_export(object->array, name->position, packed, error) < 0)
        return -1;
    length = packed->size - start;
    memcpy(packed->data + start - sizeof length, &length, sizeof length);
    return buffer_append(packed, &(uint64_t){0}, -length % sizeof length, error);
}

static int unpack_writes(collective_write *write, const byte_buffer *packed)
{
    for (size_t at = 0; at < packed->size;) {
        const object_name *name = name_of(packed->data + at);
        const touched_object *object = map_get(&write->by_name, name, name->size);
        uint64_t length = 0;
        memcpy(&length, packed->data + at + name->size, sizeof length);
        at += name->size + sizeof length;
        if (gather_import(object->array, name->position, (byte_view){packed->data + at, length},
                          write->error) < 0)
            return -1;
        at += length + -length % sizeof length;
    }
    return 0;
}

static int run_round(collective_write *write)
{
    const parallel_transfer *call = write->call;
    write_routed(write, route_object);
    for (size_t i = 0; i < write->touched_count && write->status == 0; i++) {
        const touched_object *object = write->touched[i];
        if (object->assignment.round == write->round && object->assignment.owner != UNSHARED &&
            object->assignment.owner != (int32_t)write->communicator->rank)
            write->status =
                pack_writes(object, &write->sent[object->assignment.owner], write->error);
    }
    if (exchange(write) < 0)
        return -1;
    for (unsigned rank = 0; rank < write->communicator->size && write->status == 0; rank++)
        write->status = unpack_writes(write, &write->received[rank]);
    for (size_t i = 0; i < call->count && write->status == 0; i++)
        write->status = gather_flush(&call->transfers[i].array, 1, write->error);
    return 0;
}

static int run_round_as_batch(collective_write *write)
{
    if (write->status == 0)
        write->status = write->batch_steps->hold(write->file->store, write->error);
    int status = run_round(write) < 0 ? -1 : write->status;
    return write->status = batch_store(write->file, status, write->error);
}

/* Rounds count from 1. Objects that have none come last, so that no exchange waits for them. */
static int run_rounds(collective_write *write)
{
    int64_t last_round = 0;
    write_routed(write, note_object);
    if (learn_owners(write, &last_round) < 0)
        return -1;
    for (write->round = 1; write->round <= last_round; write->round++)
        if ((write->batch_steps ? run_round_as_batch : run_round)(write) < 0)
            return -1;
    write->round = 0;
    write_routed(write, route_object);
    return write->status;
}

static void attach_routes(collective_write *write, dataset_route *routes)
{
    const parallel_transfer *call = write->call;
    for (size_t i = 0, at = 0; i < call->count; i++) {
        while (call->dataset_at(call->datasets, at)->dataset->chunks != call->transfers[i].array)
            at++;
        routes[i] = (dataset_route){write, call->dataset_at(call->datasets, at)};
        call->transfers[i].route_context = &routes[i];
    }
}

int collective_write_run(model_file *file, const parallel_transfer *call, error_report *error)
{
    model_communicator *communicator = file->communicator;
    byte_buffer *buffers = calloc(2 * (size_t)communicator->size, sizeof *buffers);
    uint64_t *sizes = calloc(2 * (size_t)communicator->size, sizeof *sizes);
    dataset_route *routes = calloc(call->count + 1, sizeof *routes);
    collective_write write = {.communicator = communicator,
                              .call = call,
                              .file = file,
                              .batch_steps =
                                  communicator->size > 1 ? kv_batch_steps_of(file->store) : NULL,
                              .round_bytes = file->options.cache / ROUND_SHARE,
                              .error = error};
    bool is_ready = buffers && sizes && routes;
    int status = communicator_agree(communicator, is_ready ? 0 : error_no_memory(error), error);
    if (status < 0 || !is_ready)
        goto done;
    write.sent = buffers;
    write.received = buffers + communicator->size;
    write.sent_sizes = sizes;
    write.received_sizes = sizes + communicator->size;
    attach_routes(&write, routes);
    /* A batch that fails loses its puts, so no earlier write may be evicted into one. */
    if (write.batch_steps)
        ranks_store_elements(file);
    status = run_rounds(&write);
done:
    for (size_t i = 0; i < write.touched_count; i++)
        free(write.touched[i]);
    for (size_t i = 0; buffers && i < 2 * (size_t)communicator->size; i++)
        buffer_free(&buffers[i]);
    map_free(&write.by_name);
    free((void *)write.touched);
    free(routes);
    free(sizes);
    free(buffers);
    return status;
}
